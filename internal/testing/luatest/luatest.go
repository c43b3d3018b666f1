// Package luatest runs chains of Lua filters over a mock of Envoy's stream handle.
package luatest

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/lua"
)

//go:embed envoy.lua
var mock string

// Filter is one Lua filter in a chain.
type Filter struct {
	Script string
	// Metadata is the JSON object that handle:metadata() reads on the request's route. Empty means none.
	Metadata json.RawMessage
}

// Exchange is a request, the filters that it meets in order, and the upstream's response if it gets that far.
type Exchange struct {
	Filters  []Filter
	Request  Message
	Response Message
}

// Outcome is what came of an Exchange.
type Outcome struct {
	// Forwarded is the request that reached the upstream: nil after a local reply.
	Forwarded *Message
	// Response is what reached the client.
	Response Message
	Logs     []string
	// Errors were raised by hooks. Envoy logs them and carries on.
	Errors []string
}

func (o Outcome) String() string {
	request := "not forwarded"
	if o.Forwarded != nil {
		request = fmt.Sprintf("forwarded %q", *o.Forwarded)
	}
	return fmt.Sprintf("%s, response %q, logs %q, errors %q", request, o.Response, o.Logs, o.Errors)
}

// Reply stands for a filter of any kind that answers every request itself, as ext_authz does to deny one.
func Reply(reply Message) Filter {
	fields := map[string][]string{}
	for _, header := range reply.Headers {
		fields[header.Name] = append(fields[header.Name], lua.Quote(header.Value))
	}
	var table strings.Builder
	for name, values := range fields {
		value := values[0]
		if len(values) > 1 {
			value = "{" + strings.Join(values, ",") + "}"
		}
		fmt.Fprintf(&table, "[%s] = %s,", lua.Quote(name), value)
	}
	return Filter{Script: fmt.Sprintf("function envoy_on_request(h) h:respond({%s}, %s) end", &table, lua.Quote(reply.Body))}
}

// Run plays one exchange. A script that does not load fails the test.
func Run(t testing.TB, engine Engine, exchange Exchange) Outcome {
	t.Helper()
	return RunAll(t, engine, []Exchange{exchange})[0]
}

// RunAll plays the exchanges in one start of the engine, each on freshly loaded scripts.
func RunAll(t testing.TB, engine Engine, exchanges []Exchange) []Outcome {
	t.Helper()
	var program strings.Builder
	program.WriteString(mock)
	for _, exchange := range exchanges {
		description, err := exchange.literal()
		if err != nil {
			t.Fatal(err)
		}
		// A function each, since one function can hold only so many constants.
		fmt.Fprintf(&program, "exchange((function() return %s end)())\n", description)
	}
	report, err := engine(program.String() + "return report()")
	if err != nil {
		t.Fatalf("running Lua: %v", err)
	}
	var outcomes []Outcome
	if err := json.Unmarshal([]byte(report), &outcomes); err != nil {
		t.Fatalf("reading the outcomes: %v in %s", err, report)
	}
	return outcomes
}
