package main

import (
	"maps"
	"testing"
	"testing/fstest"

	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

func TestWhatTemplatesRead(t *testing.T) {
	got, err := readTemplates(fstest.MapFS{
		"c/templates/a.yaml": {Data: []byte(`{{ $g := index .Values "gateways" "in" }}{{ if $g.on }}{{ toYaml $g.labels }}{{ end }}
{{ with (.Values.pod).limits }}{{ .cpu }}{{ end }}{{ range $k, $v := .Values.env }}{{ $v.inner }}{{ .other }}{{ end }}
{{ dig "a" "b" "fallback" .Values }}{{ if hasKey .Values "count" }}{{ .Release.Name }}{{ end }}{{ .Values.x | default $.Values.y | quote }}`)},
		"c/templates/zzy.yaml": {Data: []byte(`{{ $_ := mustMergeOverwrite $.Values (index $.Values "pilot") }}`)},
	}, "c")
	want := chartKeys{
		"gateways in": "exists", "gateways in on": "exists", "gateways in labels": "whole", "pod": "exists", "pod limits": "exists",
		"pod limits cpu": "whole", "env": "whole", "a b": "whole", "count": "exists", "x": "whole", "y": "whole", "pilot": "lifted",
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v (%v)", got, err)
	}
}

func TestFlagsOfEachProgram(t *testing.T) {
	release := func(shared string) fstest.MapFS {
		return fstest.MapFS{
			"pilot/cmd/pilot-discovery/main.go": {Data: []byte(`package main; import "istio.io/istio/pkg/shared"
				var a = env.Register(shared.Name, 2*time.Minute, ""); var b = registerAmbient("HBONE", true, false, "")`)},
			"pilot/cmd/pilot-agent/main.go": {Data: []byte(`package main; import "istio.io/istio/pkg/shared"; var a = os.Getenv("HOST_IP")`)},
			"pkg/shared/shared.go":          {Data: []byte(`package shared; const Name = "WAIT"; ` + shared)},
			"pkg/unlinked/unlinked.go":      {Data: []byte(`package unlinked; var a = env.Register("NEVER", 1, "")`)},
		}
	}
	got := &table.Table{Newest: 30, Subjects: map[string][]table.Row{}}
	err := recordFlags(got, release(`var c = env.RegisterBoolVar("BOTH", false, "")`),
		release(`var c = env.RegisterBoolVar("BOTH", true, ""); var d = env.Register("LATE", "x", "")`))
	facts := map[string]string{}
	for _, row := range got.Subjects["flags"] {
		facts[row.Item] += row.Fact + " "
	}
	want := map[string]string{
		"WAIT": ":duration =2m0s istiod ", "HBONE": ":bool istiod ", "HOST_IP": "agent ",
		"BOTH": ":bool =false agent istiod ", "LATE": ":string =x agent istiod ",
	}
	if err != nil || !maps.Equal(facts, want) {
		t.Errorf("got %q (%v)", facts, err)
	}
}

func TestASchemaLimitsWhatAllReleasesDo(t *testing.T) {
	release := func(schema string) fstest.MapFS { return fstest.MapFS{"c/values.schema.json": {Data: []byte(schema)}} }
	got := &table.Table{Newest: 30, Subjects: map[string][]table.Row{}}
	err := recordSchema(got, "c", "c",
		release(`{"additionalProperties": false, "$ref": "#/$defs/v", "$defs": {"v": {"properties":
			{"a": {"type": "string"}, "b": {"items": {"type": "integer", "enum": [1]}}}}}}`),
		release(`{"additionalProperties": false, "properties":
			{"a": {"type": ["string", "null"]}, "b": {"items": {"type": "integer", "enum": [1]}}, "late": {}}}`))
	facts := map[string]string{}
	for _, row := range got.Subjects["schema/c"] {
		facts[row.Item] += row.Fact + " "
	}
	want := map[string]string{"a": "exists ", "b": "exists ", "late": "exists ", "b []": `:["integer"] =[1] `}
	if err != nil || !maps.Equal(facts, want) {
		t.Errorf("got %q (%v)", facts, err)
	}
}
