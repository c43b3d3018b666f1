package envoy

import (
	"fmt"
	"strings"
	"testing"

	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/lua/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func TestEveryRuleOfTheTableIsUnderstood(t *testing.T) {
	parsed, err := table.Parse(rulesText)
	if err != nil || parsed.Newest != istio.Newest {
		t.Fatalf("the table does not end at %s (%v)", istio.Newest, err)
	}
	for message := range parsed.Subjects {
		for _, r := range rulesOf(message) {
			if r.test == nil && !strings.Contains(" oneof optional nonzero required ignore_empty skip ", " "+r.name+" ") {
				t.Errorf("%s.%s has the rule %s, which nothing applies", message, r.field, r.name)
			}
		}
	}
}

// The judge is the validation code that go-control-plane generates, for the Envoy of the newest minor. Each field of each
// linked message gets each probe that parses, and both must count the same number of faulty fields.
func TestViolationsAgreeWithEnvoysGeneratedValidation(t *testing.T) {
	probes := []string{
		`""`, `"a"`, `"a b"`, `"a\nb"`, `"/a"`, `"http"`, `"` + strings.Repeat("a", 20000) + `"`, `0`, `1`, `99`, `101`, `600`, `70000`, `4000000000`, `0.5`, `-1`,
		`true`, `false`, `"0s"`, `"0.0001s"`, `"5s"`, `"-1s"`, `[]`, `[""]`, `["a"]`, `["a", "a"]`, `["a\nb"]`, `[0]`, `[700]`, `{"": "a"}`,
	}
	target, compared, rejected := Target{Minors: istio.Only(istio.Newest).Set()}, 0, 0
	protoregistry.GlobalTypes.RangeMessages(func(message protoreflect.MessageType) bool {
		name := string(message.Descriptor().FullName())
		if Lookup(name) == nil || !inTable(name) && !strings.HasPrefix(name, "envoy.type.") || !strings.Contains(name, ".v3.") {
			return true
		}
		texts := []string{"{}"}
		for i := range message.Descriptor().Fields().Len() {
			for _, probe := range probes {
				texts = append(texts, fmt.Sprintf(`{%q: %s}`, message.Descriptor().Fields().Get(i).Name(), probe))
			}
		}
		for _, text := range texts {
			decoded := message.New().Interface()
			if protojson.Unmarshal([]byte(text), decoded) != nil {
				continue
			}
			want := map[string]bool{}
			if all, ok := decoded.(interface{ ValidateAll() error }).ValidateAll().(interface{ AllErrors() []error }); ok {
				for _, err := range all.AllErrors() {
					if !strings.Contains(err.Error(), "defined enum values") {
						field, _, _ := strings.Cut(err.(interface{ Field() string }).Field(), "[")
						want[field] = true
					}
				}
			}
			value, _ := node.ParseJSON([]byte(text))
			violations, got, given := target.Violations(&Object{Node: value, Message: name}, false), 0, 0
			for _, v := range violations {
				if v.Missing {
					got++
				} else {
					given = 1
				}
			}
			if compared, rejected = compared+1, rejected+given; got+given != len(want) && !numbersAnEnum(name, value) {
				t.Errorf("%s %.80s: got %v, want faults in %v", name, text, violations, want)
			}
		}
		return true
	})
	if compared < 4000 || rejected < 300 {
		t.Errorf("compared %d values, of which %d were rejected", compared, rejected)
	}
}

// The table has no numbers for the values of enums.
func numbersAnEnum(message string, object *node.Node) bool {
	for key := range node.Fields(object) {
		element, _ := Lookup(message).Field(key).Element()
		return isEnum(element)
	}
	return false
}
