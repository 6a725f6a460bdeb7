package recalld

import (
	"bufio"
	"cmp"
	"context"
	"iter"
	"time"
)

// Subscribe yields every commit that follows after (nil: now), across restarts, without gaps.
// It ends with an error, at the latest that of ctx. It has a connection of its own and reads on
// demand, so a slow consumer holds up nothing else.
func (c *Client) Subscribe(ctx context.Context, after *int64) (iter.Seq2[Commit, error], error) {
	status, err := c.Status(ctx, StatusParams{})
	if err != nil {
		return nil, err
	}
	cursor := SubscribeParams{After: Ptr(*cmp.Or(after, &status.Seq)), Epoch: &status.Epoch}
	return func(yield func(Commit, error) bool) {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		defer context.AfterFunc(c.lifetime, func() { stop(context.Cause(c.lifetime)) })()
		for failures := 0; failures < attempts; failures++ {
			accepted, err := c.follow(ctx, cursor, yield)
			if err == nil {
				return
			}
			if err == errDropped {
				err = pause(ctx)
			}
			if err != nil {
				yield(Commit{}, err)
				return
			}
			if accepted {
				failures = 0
			}
		}
		yield(Commit{}, gaveUp())
	}, nil
}

// follow advances the cursor for as long as one connection lasts. Its error is nil only when the
// consumer has had enough.
func (c *Client) follow(ctx context.Context, cursor SubscribeParams, yield func(Commit, error) bool) (accepted bool, err error) {
	request, err := encode(1, "subscribe", cursor)
	if err != nil {
		return false, err
	}
	conn, err := c.dialer.dial(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	silence := time.AfterFunc(c.timeout, func() { conn.Close() })
	// Reading reports a broken connection, with the daemon's reason if it gave one.
	_, _ = conn.Write(request)
	lines := bufio.NewReader(conn)
	for ; ; accepted = true {
		received, err := receive(lines)
		if !accepted && !silence.Stop() {
			return false, timedOut("subscribe")
		}
		if err = cmp.Or(context.Cause(ctx), err, received.failure()); err != nil {
			return accepted, err
		}
		if !accepted {
			subscription, err := decode[Subscription]("subscribe", received.Result)
			if err != nil {
				return false, err
			}
			*cursor.Epoch = subscription.Epoch
		}
		if received.Method != "commit" {
			continue
		}
		notice, err := decode[CommitNotification]("subscribe", received.Params)
		if err != nil {
			return true, err
		}
		*cursor.After = notice.Commit.Seq
		if !yield(notice.Commit, nil) {
			return true, nil
		}
	}
}
