// Command driver runs conformance commands through the public API.
// See protocol/conformance/README.md.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"recalld.example/recalld"
)

type command struct {
	ID, Target               int
	Op, Client, Home, Method string
	Autostart                bool
	TimeoutMs                int `json:"timeout_ms"`
	Params                   json.RawMessage
	After                    *int64
}

type subject struct {
	*recalld.Client
	next func() (recalld.Commit, error, bool)
}

var subjects, cancels sync.Map

func main() {
	var printing sync.Mutex
	commands, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var c command
		if commands.Decode(&c) != nil {
			return
		}
		ctx, cancel := context.WithCancelCause(context.Background())
		cancels.Store(c.ID, cancel)
		go func() {
			progress := []recalld.ProgressNotification{}
			result, err := perform(ctx, c, func(report recalld.ProgressNotification) {
				progress = append(progress, report)
			})
			reply := map[string]any{"id": c.ID, "result": result, "progress": progress}
			if err != nil {
				failure := &recalld.Error{Kind: "crash", Message: err.Error()}
				errors.As(err, &failure)
				reply = map[string]any{"id": c.ID, "error": failure}
			}
			printing.Lock()
			defer printing.Unlock()
			if err := replies.Encode(reply); err != nil {
				panic(err)
			}
		}()
	}
}

func perform(ctx context.Context, c command, report func(recalld.ProgressNotification)) (any, error) {
	found, _ := subjects.Load(c.Client)
	client, _ := found.(*subject)
	switch c.Op {
	case "connect":
		options := recalld.Options{Home: c.Home, Timeout: time.Duration(c.TimeoutMs) * time.Millisecond}
		if c.Autostart {
			options.Start = []string{"recall", "start"}
		}
		subjects.Store(c.Client, &subject{Client: recalld.New(options)})
	case "call":
		return call(ctx, client.Client, c, recalld.WithProgress(report))
	case "cancel":
		cancel, _ := cancels.Load(c.Target)
		cancel.(context.CancelCauseFunc)(&recalld.Error{Kind: recalld.KindCancelled})
	case "subscribe":
		commits, err := client.Subscribe(ctx, c.After)
		if err != nil {
			return nil, err
		}
		client.next, _ = iter.Pull2(commits)
	case "next":
		commit, err, _ := client.next()
		return commit, err
	case "close":
		client.Close()
	}
	return nil, nil
}

// call finds the typed method, so that parameters and result both pass through the generated types.
func call(ctx context.Context, client *recalld.Client, c command, option recalld.CallOption) (any, error) {
	name := strings.NewReplacer(".", "", "_", "").Replace(c.Method)
	value := reflect.ValueOf(client)
	for i := range value.NumMethod() {
		if !strings.EqualFold(value.Type().Method(i).Name, name) {
			continue
		}
		params := reflect.New(value.Method(i).Type().In(1))
		decoder := json.NewDecoder(bytes.NewReader(c.Params))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(params.Interface()); err != nil {
			return nil, err
		}
		out := value.Method(i).Call([]reflect.Value{reflect.ValueOf(ctx), params.Elem(), reflect.ValueOf(option)})
		err, _ := out[1].Interface().(error)
		return out[0].Interface(), err
	}
	return nil, errors.New("the client has no method for " + c.Method)
}
