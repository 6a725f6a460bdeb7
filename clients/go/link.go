package recalld

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"sync"
	"sync/atomic"
)

// Beyond this many unread reports the oldest is dropped, so that no caller holds up another.
const progressBacklogMax = 64

// A link is one connection, shared by any number of requests.
type link struct {
	alive   context.Context
	close   context.CancelCauseFunc
	frames  chan []byte
	lastID  atomic.Int64
	awaited sync.Map // request id to *inbox
}

type inbox struct {
	reply    chan message
	progress chan ProgressNotification
}

func newLink(ctx context.Context, conn net.Conn) *link {
	l := &link{frames: make(chan []byte)}
	l.alive, l.close = context.WithCancelCause(ctx)
	context.AfterFunc(l.alive, func() { conn.Close() })
	go l.write(conn)
	go func() { l.close(l.read(bufio.NewReader(conn))) }()
	return l
}

func (l *link) ask(ctx context.Context, method string, params any, onProgress func(ProgressNotification)) (json.RawMessage, error) {
	id := l.lastID.Add(1)
	in := &inbox{reply: make(chan message, 1)}
	if onProgress != nil {
		in.progress = make(chan ProgressNotification, progressBacklogMax)
	}
	l.awaited.Store(id, in)
	defer l.awaited.Delete(id)
	if err := l.send(ctx, id, method, params); err != nil {
		return nil, err
	}
	for {
		select {
		case report := <-in.progress:
			onProgress(report)
		case reply := <-in.reply:
			for len(in.progress) > 0 {
				onProgress(<-in.progress)
			}
			err := reply.failure()
			if err == errDropped {
				l.close(err)
			}
			return reply.Result, err
		case <-l.alive.Done():
			if len(in.reply) == 0 {
				return nil, context.Cause(l.alive)
			}
		case <-ctx.Done():
			go l.tell("cancel", CancelParams{ID: id})
			return nil, context.Cause(ctx)
		}
	}
}

// tell sends a request whose reply nobody awaits. It fails only if the link is gone.
func (l *link) tell(method string, params any) {
	_ = l.send(l.alive, l.lastID.Add(1), method, params)
}

func (l *link) send(ctx context.Context, id int64, method string, params any) error {
	frame, err := encode(id, method, params)
	if err != nil {
		return err
	}
	select {
	case l.frames <- frame:
		return nil
	case <-l.alive.Done():
		return context.Cause(l.alive)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// write has its own goroutine, so that a caller who gives up never leaves half a frame.
func (l *link) write(conn net.Conn) {
	for {
		select {
		case frame := <-l.frames:
			// The reader reports a broken connection, with the daemon's reason if it gave one.
			_, _ = conn.Write(frame)
		case <-l.alive.Done():
			return
		}
	}
}

func (l *link) read(lines *bufio.Reader) error {
	for {
		received, err := receive(lines)
		switch {
		case err != nil:
			return err
		case received.Method == "progress":
			l.report(received.Params)
		case received.ID != nil:
			if in, found := l.awaited.LoadAndDelete(*received.ID); found {
				in.(*inbox).reply <- received
			}
		case received.Error != nil:
			// An error without an id is about the whole connection.
			return received.failure()
		}
	}
}

func (l *link) report(params json.RawMessage) {
	var report ProgressNotification
	if json.Unmarshal(params, &report) != nil {
		return
	}
	id, _ := report.Request.(float64)
	in, found := l.awaited.Load(int64(id))
	if !found || in.(*inbox).progress == nil {
		return
	}
	backlog := in.(*inbox).progress
	if len(backlog) == cap(backlog) {
		select {
		case <-backlog:
		default:
		}
	}
	backlog <- report
}
