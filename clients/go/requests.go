package recalld

import (
	"crypto/rand"
	"reflect"
	"sync"
	"time"
)

const attempts = 4

// requestID makes it harmless to send a write again. A claim that ends with its connection gets
// none: after a reconnection it must be made anew.
func requestID(given *string, params any) *string {
	if given != nil || endsWithConnection(params) {
		return given
	}
	return Ptr(rand.Text())
}

func endsWithConnection(params any) bool {
	switch params := params.(type) {
	case LeaseAcquireParams:
		return params.Bound == nil || *params.Bound
	case SessionOpenParams:
		return params.TTLMs == nil
	case AgentReportParams:
		return true
	}
	return false
}

// askedWait is how long the request itself tells the daemon to wait or work.
func askedWait(params any) time.Duration {
	for _, name := range []string{"WaitMs", "TimeoutMs"} {
		if field := reflect.Indirect(reflect.ValueOf(params).FieldByName(name)); field.IsValid() {
			return time.Duration(field.Int()) * time.Millisecond
		}
	}
	return 0
}

// holds are the sessions that a client has open, to be opened again on a new connection.
type holds struct{ open sync.Map }

func (h *holds) note(params any) {
	switch params := params.(type) {
	case SessionOpenParams:
		if endsWithConnection(params) {
			params.RequestID, params.Lease = nil, nil
			h.open.Store(params.Session, params)
		}
	case SessionEventParams:
		if params.Event == "quit" {
			h.open.Delete(params.Session)
		}
	}
}
