package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"meshpatch.dev/meshpatch/internal/facts/istio"
)

const oldTable = `# Envoy's API by Istio minor, up to 1.31. Written by apigen; table.go has the format.

.gate.v3.Gate		9-	9-			9-
dropped	bool	9-	9-
name	string	9-	9-
`

const gate = `name: "api/gate/gate.proto" package: "envoy.gate.v3" options {go_package: "api/gate;gate"}
message_type {
  name: "Gate"
  oneof_decl {name: "choice"}
  nested_type {name: "RulesEntry" options {map_entry: true} field {name: "key" type: TYPE_STRING} field {name: "value" type_name: ".envoy.gate.v3.Mode"}}
  nested_type {name: "LaterOn"}
  field {name: "name" type: TYPE_STRING oneof_index: 0}
  field {name: "rules" label: LABEL_REPEATED type_name: ".envoy.gate.v3.Gate.RulesEntry"}
  field {name: "hidden_envoy_deprecated_config" type: TYPE_STRING}
  %s
}
enum_type {name: "Mode" value {name: "OPEN"}}`

// The field later_on is not implemented, which says nothing of the message LaterOn.
const newTable = `# Envoy's API by Istio minor, up to 1.32. Written by apigen; table.go has the format.

.gate.v3.Gate		9-	9-			9-
dropped	bool	9-31	9-31
later_on	[]uint32		32-	32-
name	string	9-	9-			choice
rules	map<.gate.v3.Mode>	32-	32-

.gate.v3.Gate.LaterOn		32-	32-			32-

.gate.v3.Mode	enum	32-	32-
OPEN		32-	32-

.unused.v3.Unused		32-
`

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wire(t *testing.T, descriptor string) []byte {
	t.Helper()
	file := &descriptorpb.FileDescriptorProto{}
	if err := prototext.Unmarshal([]byte(descriptor), file); err != nil {
		t.Fatal(err)
	}
	data, err := proto.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAddingAMinor(t *testing.T) {
	dir := t.TempDir()
	o := options{root: dir, tables: "api", minor: "1.32", istio: dir + "/istio", pin: dir + "/pin", envoy: dir + "/proxy"}
	path := filepath.Join(dir, generators["api"].path)
	write(t, path, oldTable)
	write(t, o.istio+"/pilot/main.go", `package pilot; import _ "api/gate"`)
	write(t, o.istio+"/pkg/only_test.go", `package pkg; import _ "api/unused"`)
	// Older releases hold a descriptor as bytes, and newer ones as a string.
	write(t, o.pin+"/gate.pb.go", fmt.Sprintf("package gate; var file_rawDesc = %#v", wire(t, fmt.Sprintf(gate, ""))))
	write(t, o.pin+"/unused.pb.go", fmt.Sprintf("package unused; const file_rawDesc = %q",
		wire(t, `name: "api/unused/unused.proto" package: "envoy.unused.v3" options {go_package: "api/unused"} message_type {name: "Unused"}`)))
	write(t, o.envoy+"/gate.pb.go", fmt.Sprintf("package gate\nconst file_rawDesc = %q\ntype Gate struct {\n// [#not-implemented-hide:]\nLaterOn []uint32\n}",
		wire(t, fmt.Sprintf(gate, `field {name: "later_on" label: LABEL_REPEATED type: TYPE_UINT32}`))))
	for range 2 {
		if err := run(o); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(path); string(got) != newTable {
			t.Fatalf("got\n%s", got)
		}
	}

	for want, bad := range map[string]options{
		"the next minor is " + (istio.Newest + 1).String(): {root: dir, tables: "api", minor: (istio.Newest + 2).String()},
		"the table ends at 1.32":                           {root: dir, tables: "api", minor: "1.31"},
		"a directory with -pin":                            {root: dir, tables: "api", minor: "1.33", clones: dir, istio: o.istio, pin: "v0", envoy: o.envoy},
		"holds none of Envoy's API":                        {root: dir, tables: "api", minor: "1.33", istio: o.istio, pin: o.istio, envoy: o.envoy},
		"-clones is needed":                                {root: dir, tables: "api", minor: "1.33"},
		"there is no table":                                {root: dir, tables: "kinds", minor: "1.33"},
	} {
		if err := run(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
