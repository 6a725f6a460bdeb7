package recalld

import (
	"errors"
	"fmt"
)

// Kind is the stable name of a failure.
type Kind string

// KindVersion is the kind that the client adds to the daemon's.
const KindVersion Kind = "version"

// Error has a kind for programs, and a message and a next step for people.
// After KindUnavailable, a write that was sent may or may not have happened.
type Error struct {
	Kind    Kind           `json:"kind"`
	Message string         `json:"message"`
	Hint    string         `json:"hint"`
	Details map[string]any `json:"details"`
}

func (e *Error) Error() string { return e.Message + " " + e.Hint }

// KindOf is the kind of the *Error in err's chain, or "" if there is none.
func KindOf(err error) Kind {
	var failure *Error
	if errors.As(err, &failure) {
		return failure.Kind
	}
	return ""
}

// Callers never see errDropped: the client tries again.
var errDropped = errors.New("the connection ended before the reply came")

func unavailable(hint, format string, values ...any) error {
	return &Error{Kind: KindUnavailable, Message: fmt.Sprintf(format, values...), Hint: hint}
}

func timedOut(method string) error {
	return unavailable("Check `recall status`.", "The daemon did not answer %s in time.", method)
}

func gaveUp() error {
	return unavailable("`recalld serve` shows why.", "The daemon keeps closing the connection.")
}
