package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"

	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
)

// tail reads what was added to a log.
type tail struct {
	path string
	read int64
}

func (t *tail) peek() (string, error) {
	file, err := os.Open(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, t.read, math.MaxInt64-t.read))
	return string(text), err
}

// explain adds what Envoy's logs and the stubs saw. The line for the closed connection is the last that a request causes.
func (s *Session) explain(ctx context.Context, answer *labreport.Answer, clientPort string) error {
	events, err := s.awaitClose(ctx, answer, clientPort)
	if err != nil {
		return err
	}
	var routedTo string
	for _, event := range events {
		answer.Reason, answer.Route, routedTo = cmp.Or(answer.Reason, event.Reason), cmp.Or(answer.Route, event.Route), cmp.Or(routedTo, event.Cluster)
	}
	calls := s.upstreams.Calls()
	for i := range calls {
		calls[i].Host = append(s.hostsOf(calls[i].Cluster), calls[i].Cluster)[0]
	}
	// The router's call is the last, as filters may call the same cluster before it.
	for i, call := range slices.Backward(calls) {
		if call.Cluster == routedTo {
			answer.Backend, calls = &call, slices.Delete(calls, i, i+1)
			break
		}
	}
	answer.Calls = calls
	log, err := s.envoyLog.peek()
	if err != nil {
		return err
	}
	s.envoyLog.read += int64(len(log))
	answer.LuaErrors, err = s.process.LuaErrors(ctx, log)
	if call := sandbox.RefusedCall(log); call != "" {
		return RefusedError{call}
	}
	return err
}

func (s *Session) awaitClose(ctx context.Context, answer *labreport.Answer, clientPort string) ([]sandbox.Event, error) {
	for start := time.Now(); time.Since(start) < answerLimit/3; time.Sleep(time.Millisecond) {
		text, err := s.accessLog.peek()
		if err = cmp.Or(ctx.Err(), s.process.Exited(), err); err != nil {
			return nil, err
		}
		events, others := sandbox.ReadLog(text)
		events = slices.DeleteFunc(events, func(event sandbox.Event) bool { return event.ClientPort != clientPort })
		if slices.ContainsFunc(events, func(event sandbox.Event) bool { return event.Connection }) {
			s.accessLog.read += int64(len(text))
			answer.AccessLog = others
			return events, nil
		}
	}
	return nil, errors.New("Envoy has stopped responding; does a script run forever?") //nolint:staticcheck // Envoy is a name.
}
