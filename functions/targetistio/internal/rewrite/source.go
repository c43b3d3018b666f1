package rewrite

import (
	"fmt"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Script is a Lua script with the patch that holds it.
type Script struct {
	envoyfilter.Script
	Patch Patch
}

// Script pairs a script in the patch's value with the patch.
func (p Patch) Script(script envoyfilter.Script) Script { return Script{script, p} }

// scriptKey is the same for a finding in each copy that a rewrite has made of one script of the file.
type scriptKey struct {
	rule                         *fn.Rule
	resource                     *manifest.Resource
	startLine, startColumn, line int
	message                      string
}

// scriptFinding is a finding with the copy of the script that it was reported in.
type scriptFinding struct {
	*fn.Finding
	script *node.Node
}

// Report points at a line of the script. Where the file does not keep the script's lines, the message names it.
func (s Script) Report(r Rule, line int, format string, args ...any) *fn.Finding {
	place := fn.InText(s.Patch.Resource, s.Node, line)
	if s.Encoded || place.Line == 0 || !node.IsLiteral(s.Node) {
		place, format, args = fn.At(s.Patch.Resource, s.Node), "line %d of the script: "+format, append([]any{line}, args...)
	}
	j, key := s.Patch.Job, scriptKey{r.Rule, s.Patch.Resource, s.Node.Line, s.Node.Column, line, fmt.Sprintf(format, args...)}
	if first, seen := j.inScripts[key]; seen && first.script != s.Node && s.Node.Line != 0 {
		return first.On(first.Minors | j.holdsOn(s.Patch.Minors, r, args))
	}
	j.inScripts[key] = scriptFinding{j.Pass.Report(r.Rule, place, "%s", key.message).On(j.holdsOn(s.Patch.Minors, r, args)), s.Node}
	return j.inScripts[key].Finding
}
