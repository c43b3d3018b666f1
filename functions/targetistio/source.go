package targetistio

import (
	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/node"
)

// source is a Lua script with the patch that holds it.
type source struct {
	envoyfilter.Script
	patch patch
}

// source pairs what envoyfilter.DefaultScript and its like return with the patch.
func (p patch) source(script envoyfilter.Script, exists bool) (source, bool) {
	return source{script, p}, exists
}

// sourceAt reads the DataSource in a field.
func (p patch) sourceAt(message *node.Node, field string) (source, bool) {
	return p.source(envoyfilter.ScriptOf(envoy.Get(message, field)))
}

// report points at a line of the script. Where the file does not keep the script's lines, the message names it.
func (s source) report(r rule, line int, format string, args ...any) *fn.Finding {
	place := fn.InText(s.patch.Resource, s.Node, line)
	if s.Encoded || place.Line == 0 || !node.IsLiteral(s.Node) {
		place, format, args = fn.At(s.patch.Resource, s.Node), "line %d of the script: "+format, append([]any{line}, args...)
	}
	return s.patch.job.Report(r.Rule, place, format, args...)
}
