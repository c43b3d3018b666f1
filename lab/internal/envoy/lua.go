package envoy

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var luaCounter = regexp.MustCompile(`(?m)\blua\.(?:.*\.)?errors: (\d+)$`)

// chunkName is what LuaJIT calls a confined script: the start of the sandbox's prelude.
var chunkName = regexp.MustCompile(`\[string "do local G, [^\]]*"\]`)

// LuaErrors picks the errors that scripts raised out of what was added to the Log since the last call.
// Envoy logs an error as it does a script's own logErr, so its counters say how many there were.
func (p *Process) LuaErrors(ctx context.Context, log string) ([]string, error) {
	var messages []string
	for line := range strings.Lines(log) {
		if message, ok := strings.CutPrefix(strings.TrimSpace(line), "lua\t"); ok {
			messages = append(messages, chunkName.ReplaceAllString(strings.TrimPrefix(message, "script log: "), `[string "script"]`))
		}
	}
	if messages == nil {
		return nil, nil
	}
	stats, err := get(ctx, p.admin, "/stats")
	if err != nil {
		return nil, err
	}
	count := -p.luaErrors
	for _, counter := range luaCounter.FindAllStringSubmatch(string(stats), -1) {
		value, _ := strconv.Atoi(counter[1]) // it is all digits
		count += value
	}
	p.luaErrors += count
	// Nearly every error starts with its place in the script.
	placed := slices.DeleteFunc(slices.Clone(messages), func(message string) bool { return !strings.HasPrefix(message, `[string "`) })
	if len(placed) >= count {
		messages = placed
	}
	return messages[max(len(messages)-count, 0):], nil
}
