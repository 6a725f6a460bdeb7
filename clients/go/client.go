// Package recalld is a typed client for the recalld memory daemon.
package recalld

import (
	"cmp"
	"context"
	"sync"
	"time"
)

const defaultTimeout = time.Minute

// Options configure a Client. The zero value uses the user's store and starts no daemon.
type Options struct {
	// Home is the store's folder. Default: RECALLD_HOME, else the XDG data folder.
	Home string
	// Start is run when nobody listens, such as {"recall", "start"}. It must end once the daemon runs.
	Start []string
	// Timeout limits a call whose context has no deadline. Default: a minute. What a request itself
	// asks to wait is added, and imports have no limit.
	Timeout time.Duration
}

// A CallOption adjusts one call.
type CallOption func(*callOptions)

type callOptions struct{ onProgress func(ProgressNotification) }

// WithProgress passes on the call's progress notifications, on the calling goroutine.
func WithProgress(report func(ProgressNotification)) CallOption {
	return func(options *callOptions) { options.onProgress = report }
}

// A Client connects when first used, and again if the connection is lost. A request is then sent
// again, a write under the same request id, and open sessions are opened again. Leases that were
// bound to the old connection are gone.
//
// Any number of goroutines may share one. A call fails with an *Error, or with its context's cause;
// the request is then cancelled, unless it is a write that has begun.
type Client struct {
	dialer   *dialer
	timeout  time.Duration
	holds    holds
	lifetime context.Context
	end      context.CancelCauseFunc

	mutex  sync.Mutex
	latest *connecting
}

// connecting is one attempt to connect. It outlives any caller who gives up on it.
type connecting struct {
	done chan struct{}
	link *link
	err  error
}

// New makes a client without connecting.
func New(options Options) *Client {
	c := &Client{dialer: newDialer(options.Home, options.Start), timeout: cmp.Or(options.Timeout, defaultTimeout)}
	c.lifetime, c.end = context.WithCancelCause(context.Background())
	return c
}

// Close ends all calls and subscriptions, and releases sessions and bound leases. It is final.
func (c *Client) Close() {
	c.end(unavailable("Make a new one.", "The client is closed."))
}

func call[R any](ctx context.Context, c *Client, method string, params any, options []CallOption) (R, error) {
	var none R
	var chosen callOptions
	for _, option := range options {
		option(&chosen)
	}
	if _, limited := ctx.Deadline(); !limited && method != "session.import" {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, c.timeout+askedWait(params), timedOut(method))
		defer stop()
	}
	for range attempts {
		link, err := c.connected(ctx)
		if err != nil {
			return none, err
		}
		result, err := link.ask(ctx, method, params, chosen.onProgress)
		if err == nil {
			c.holds.note(params)
			return decode[R](method, result)
		}
		if err != errDropped {
			return none, err
		}
	}
	return none, gaveUp()
}

func (c *Client) connected(ctx context.Context) (*link, error) {
	if err := cmp.Or(context.Cause(ctx), context.Cause(c.lifetime)); err != nil {
		return nil, err
	}
	c.mutex.Lock()
	if c.latest == nil || c.latest.spent() {
		c.latest = &connecting{done: make(chan struct{})}
		go c.connect(c.latest)
	}
	attempt := c.latest
	c.mutex.Unlock()
	select {
	case <-attempt.done:
		return attempt.link, attempt.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Client) connect(attempt *connecting) {
	defer close(attempt.done)
	conn, err := c.dialer.dial(c.lifetime)
	if err != nil {
		attempt.err = err
		return
	}
	attempt.link = newLink(c.lifetime, conn)
	// The daemon works in order, so these take effect before any call that follows.
	for _, hold := range c.holds.open.Range {
		attempt.link.tell("session.open", hold)
	}
}

func (attempt *connecting) spent() bool {
	select {
	case <-attempt.done:
		return attempt.err != nil || attempt.link.alive.Err() != nil
	default:
		return false
	}
}
