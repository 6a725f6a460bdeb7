package recalld

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
)

// Ptr is for optional fields: Limit: recalld.Ptr[int64](5).
func Ptr[T any](value T) *T { return &value }

// Nullable is a field for which null and absent differ. The zero value is absent.
type Nullable[T any] struct {
	Present bool
	Value   *T
}

// Some is a present value.
func Some[T any](value T) Nullable[T] { return Nullable[T]{Present: true, Value: &value} }

// Null is an explicit null.
func Null[T any]() Nullable[T] { return Nullable[T]{Present: true} }

func (n Nullable[T]) MarshalJSON() ([]byte, error) { return marshal(n.Value) }

func (n *Nullable[T]) UnmarshalJSON(data []byte) error {
	n.Present = true
	return json.Unmarshal(data, &n.Value)
}

// marshal leaves <, > and & alone: escaped, source code would reach the frame limit early.
func marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// marshalTagged puts the member `tag` first in the object.
func marshalTagged(tag string, object any) ([]byte, error) {
	data, err := marshal(object)
	if err != nil {
		return nil, err
	}
	if len(data) > len("{}") {
		tag += ","
	}
	return append([]byte("{"+tag), data[1:]...), nil
}

func marshalVariant(variants ...any) ([]byte, error) {
	var set []any
	for _, variant := range variants {
		if !reflect.ValueOf(variant).IsNil() {
			set = append(set, variant)
		}
	}
	if len(set) != 1 {
		return nil, errors.New("exactly one field must be set")
	}
	return marshal(set[0])
}

func unmarshalVariant(data []byte, tagField string, variants map[string]any, unknown *json.RawMessage) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	tag := string(bytes.Trim(fields[tagField], `"`))
	if variant, known := variants[tag]; known {
		return json.Unmarshal(data, variant)
	}
	*unknown = bytes.Clone(data)
	return nil
}
