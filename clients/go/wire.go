package recalld

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
)

const frameBytesMax = 16 << 20

// A message is a reply, or with Method a notification.
type message struct {
	JSONRPC string
	ID      *int64
	Result  json.RawMessage
	Error   *struct {
		Message string
		Data    map[string]any
	}
	Method string
	Params json.RawMessage
}

// encode makes one line of JSON-RPC 2.0. Invalid UTF-8 becomes U+FFFD.
func encode(id int64, method string, params any) ([]byte, error) {
	frame, err := marshal(map[string]any{"jsonrpc": "2.0", "id": id, "method": method, "params": params})
	if err != nil {
		return nil, &Error{Kind: KindInvalidParams, Message: err.Error() + ".", Hint: "Correct the parameters."}
	}
	if len(frame) >= frameBytesMax {
		text := fmt.Sprintf("The frame is too large: the limit is %d bytes.", frameBytesMax)
		return nil, &Error{Kind: KindLimit, Message: text, Hint: "Send less in each request."}
	}
	return append(frame, '\n'), nil
}

func receive(lines *bufio.Reader) (message, error) {
	var received message
	frame, err := lines.ReadBytes('\n')
	if err != nil {
		return received, errDropped
	}
	if json.Unmarshal(frame, &received) != nil || received.JSONRPC != "2.0" {
		return received, unavailable("Run `recall restart`.", "The socket does not answer as recalld does.")
	}
	return received, nil
}

func (m message) failure() error {
	if m.Error == nil {
		return nil
	}
	details := m.Error.Data
	kind, _ := details["kind"].(string)
	hint, _ := details["hint"].(string)
	if Kind(kind) == KindStopping {
		return errDropped
	}
	delete(details, "kind")
	delete(details, "hint")
	return &Error{Kind: cmp.Or(Kind(kind), KindInternal), Message: m.Error.Message, Hint: hint, Details: details}
}

func decode[T any](method string, data json.RawMessage) (T, error) {
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		text := fmt.Sprintf("The daemon's reply to %s is not of this version: %v.", method, err)
		return value, &Error{Kind: KindVersion, Message: text, Hint: "Run `recall restart`."}
	}
	return value, nil
}
