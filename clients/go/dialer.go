package recalld

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// How long to wait for a daemon that was there before, or has just been started.
	patience     = 10 * time.Second
	pollInterval = 20 * time.Millisecond
)

// A dialer reaches the daemon, and has it started when nobody listens.
type dialer struct {
	home, path   string
	start        []string
	wasConnected atomic.Bool
}

func newDialer(home string, start []string) *dialer {
	if slices.Contains([]string{"0", "off", "false", "no"}, strings.ToLower(os.Getenv("RECALLD_AUTOSTART"))) {
		start = nil
	}
	return &dialer{home: chosenHome(home), path: SocketPath(home), start: start}
}

func (d *dialer) dial(ctx context.Context) (net.Conn, error) {
	conn, err := tryConnect(d.path)
	if conn == nil && err == nil && len(d.start) > 0 {
		err = d.startDaemon(ctx)
	}
	deadline := time.Now()
	if d.wasConnected.Load() || len(d.start) > 0 {
		deadline = deadline.Add(patience)
	}
	for conn == nil && err == nil && time.Now().Before(deadline) {
		if err = pause(ctx); err == nil {
			conn, err = tryConnect(d.path)
		}
	}
	d.wasConnected.Store(conn != nil)
	if conn == nil && err == nil {
		err = unavailable("Start it with `recall start`.", "No daemon is listening on %s.", d.path)
	}
	return conn, err
}

func (d *dialer) startDaemon(ctx context.Context) error {
	command := exec.CommandContext(ctx, d.start[0], d.start[1:]...)
	if d.home != "" {
		command.Env = append(os.Environ(), "RECALLD_HOME="+d.home)
	}
	var said bytes.Buffer
	command.Stderr = &said
	// A daemon that inherits the pipe keeps it open.
	command.WaitDelay = time.Second
	err := command.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return unavailable("`recalld serve` shows why.", "The daemon did not start (%v). %s", err, bytes.TrimSpace(said.Bytes()))
}

// tryConnect returns neither a connection nor an error if nobody listens.
func tryConnect(path string) (net.Conn, error) {
	if len(path) >= len(syscall.RawSockaddrUnix{}.Path) {
		return nil, unavailable("Set RECALLD_HOME to a shorter path.", "The socket path %s is too long.", path)
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		return conn, nil
	}
	hint := "Check RECALLD_HOME and the folder's owner."
	var errno syscall.Errno
	errors.As(err, &errno)
	switch errno {
	case syscall.ENOENT, syscall.ECONNREFUSED, syscall.EAGAIN:
		return nil, nil
	case syscall.EPERM:
		hint = "Use recalld's MCP tools, or allow that socket in the harness's sandbox settings."
	}
	return nil, unavailable(hint, "Cannot connect: %v.", err)
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(pollInterval):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
