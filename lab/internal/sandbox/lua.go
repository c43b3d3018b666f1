package sandbox

import (
	_ "embed"
	"errors"
	"slices"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	httplua "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	specifier "github.com/envoyproxy/go-control-plane/envoy/extensions/router/cluster_specifiers/lua/v3"
	matcher "github.com/envoyproxy/go-control-plane/envoy/extensions/string_matcher/lua/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/internal/facts/lua"
)

// refusedCalls reach a file or a program, or like module give a way to what does. refusedModules can call C, and so open a socket.
var (
	refusedCalls = []string{
		"io.open", "io.lines", "io.popen", "io.input", "io.output", "io.tmpfile", "os.execute", "os.exit", "os.remove", "os.rename",
		"os.tmpname", "package.loadlib", "package.searchpath", "dofile", "loadfile", "module",
	}
	refusedModules = []string{"ffi", "jit.util", "jit.profile", "string.buffer"}
)

// refusalMark starts the line that a refused call writes to Envoy's log. A script can catch the error, but not hide this.
const refusalMark = "meshpatch-lab refused\t"

// confinement takes those away before a script runs. It hides package.loaded, where a 64-bit literal would put ffi,
// and loads no bytecode. It has no comments, since it becomes one line.
//
//go:embed confine.lua
var confinement string

// prelude shares the script's first line, so that an error keeps its line number.
var prelude = strings.NewReplacer(
	"MARK", refusalMark, "CALLS", strings.Join(refusedCalls, " "), "MODULES", strings.Join(refusedModules, " "),
).Replace(strings.Join(strings.Fields(confinement), " ")) + " "

// RefusedCall returns the name of the first call in Envoy's log that a script was refused, or "".
func RefusedCall(log string) string {
	_, rest, _ := strings.Cut(log, refusalMark)
	name, _, _ := strings.Cut(rest, "\n")
	return name
}

// confineLua runs once a message's files have been read in.
func (r *rewriter) confineLua(message proto.Message) error {
	if r.TrustLua {
		return nil
	}
	var sources []*core.DataSource
	var err error
	switch m := message.(type) {
	case *httplua.Lua:
		m.InlineCode, err = confineScript(m.GetInlineCode()) //nolint:staticcheck // Most filters still use it.
		sources = append(sources, m.GetDefaultSourceCode())
		for _, source := range m.GetSourceCodes() {
			sources = append(sources, source)
		}
	case *httplua.LuaPerRoute:
		sources = append(sources, m.GetSourceCode())
	case *specifier.LuaConfig:
		sources = append(sources, m.GetSourceCode())
	case *matcher.Lua:
		sources = append(sources, m.GetSourceCode())
	}
	for _, source := range sources {
		if name := source.GetEnvironmentVariable(); name != "" {
			return unsafef("its script is in the pod's variable %s", name)
		}
		script, refusal := confineScript(source.GetInlineString() + string(source.GetInlineBytes()))
		if script != "" {
			source.Specifier = &core.DataSource_InlineBytes{InlineBytes: []byte(script)}
		}
		err = errors.Join(err, refusal)
	}
	return err
}

// confineScript refuses a script that names what it would be refused. The prelude stops the others.
func confineScript(source string) (string, error) {
	if source == "" {
		return "", nil
	}
	if script, err := lua.Parse(source); err == nil {
		if use, found := script.LibraryUse(slices.Concat(refusedCalls, refusedModules)); found {
			return "", unsafef("line %d of its script uses %s, which can reach outside Envoy", use.Line, use.Name)
		}
	}
	// LuaJIT skips a byte order mark and a "#" line only at the very start.
	source = strings.TrimPrefix(source, "\ufeff")
	if strings.HasPrefix(source, "#") {
		source = "--" + source
	}
	return prelude + source, nil
}
