package manifest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"unicode/utf16"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func load(t *testing.T, texts ...string) *Set {
	t.Helper()
	var set Set
	for i, text := range texts {
		if err := set.Load(fmt.Sprint("file", i), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return &set
}

func streamOf(t *testing.T, set *Set) string {
	t.Helper()
	pieces, err := set.Stream()
	if err != nil || set.Err() != nil {
		t.Fatal(err, set.Err())
	}
	return string(bytes.Join(pieces, nil))
}

func utf16Of(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

const (
	service = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  type: @\n"
	other   = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c\ndata:\n  a: |\n    ---\n    kind: Service\n    日本😀\n"
	asJSON  = `{"apiVersion":"v1","kind":"Service","metadata":{"name":"web","x":"\/"},"spec":{"type":"@"}}`
)

func indent(text, by string) string {
	return by + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+by) + "\n"
}

// savedForms each hold the Service web, with @ for its type.
var savedForms = map[string]string{
	"clean":             other + "---\n" + service,
	"CRLF":              strings.ReplaceAll(other+"---\n"+service, "\n", "\r\n"),
	"bare CR":           strings.ReplaceAll(other+"---\n"+service, "\n", "\r"),
	"BOM":               byteOrderMark + service,
	"joined BOM files":  other + "---\n" + byteOrderMark + service,
	"no final newline":  strings.TrimSuffix(service, "\n"),
	"commented marker":  other + "--- # next\n" + service + "---   \n",
	"end markers":       other + "...\n" + service + "... # done\n",
	"directives":        "%YAML 1.2\n---\n" + other + "...\n%YAML 1.1\n# note\n---\n" + service,
	"empty documents":   "# licence\n---\n---\n\n# only a comment\n---\nnull\n---\n" + service + "---\n---",
	"not resources":     "a: 1\n---\n- 1\n---\ntext\n---\nkind: Service\n---\n" + service,
	"four spaces":       strings.ReplaceAll(service, "  ", "    "),
	"indented":          indent(service, "   "),
	"quoted keys":       "\"apiVersion\": 'v1'\n'kind' : \"Service\"\n\"metadata\":\n  \"name\": \"w\\x65b\"\nspec:\n  type: @\n",
	"kind last":         "spec:\n  kind: Other\n  type: @\nmetadata:\n  labels:\n    name: no\n  name: web # why\napiVersion: v1\nkind: Service\n",
	"key in a string":   "a: \"x\nkind: Other\"\n" + service,
	"flow":              "--- {apiVersion: v1, kind: Service,\n  metadata: {name: web}, spec: {type: @}}\n",
	"anchors":           "x: &m {name: web}\napiVersion: v1\nkind: Service\nmetadata: {<<: *m}\nspec:\n  type: @\n",
	"JSON":              asJSON,
	"concatenated JSON": `{"apiVersion":"v1","kind":"Secret"}` + asJSON + "\n\n{}\n",
	"JSON in a stream":  other + "---\n" + asJSON + "\n",
	"List":              "apiVersion: v1\nitems:\n- " + indent(service, "  ")[2:] + "  status: {}\nkind: List\nmetadata:\n  resourceVersion: \"\"\n---\n",
	"typed list":        "apiVersion: v1\nkind: ServiceList\nitems:\n- metadata: {name: web}\n  spec:\n    type: @\n",
	"nested JSON List":  `{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"List","items":[` + asJSON + "]}]}",
}

func TestSavedFormsGiveOneResultAndComeBackInTheirForm(t *testing.T) {
	encodings := map[string]func(string) string{
		"UTF-8": func(text string) string { return text },
		"UTF-16LE": func(text string) string {
			return utf16Of(binary.LittleEndian, byteOrderMark+strings.TrimPrefix(text, byteOrderMark))
		},
		"UTF-16BE, no BOM": func(text string) string { return utf16Of(binary.BigEndian, text) },
	}
	for name, form := range savedForms {
		for encodingName, encode := range encodings {
			t.Run(name+"/"+encodingName, func(t *testing.T) {
				before, after := encode(strings.Replace(form, "@", "NodePort", 1)), encode(strings.Replace(form, "@", "ClusterIP", 1))
				set := load(t, before)
				services := set.Select("", "Service")
				if len(services) != 1 || services[0].Name() != "web" || streamOf(t, set) != before {
					t.Fatalf("found %v, and wrote %q", services, streamOf(t, set))
				}
				node.SetText(node.Get(services[0].Root(), "spec", "type"), "ClusterIP")
				if file, err := set.Contents(); err != nil || string(file[0]) != after || streamOf(t, set) != after {
					t.Errorf("got %q, %v\nwant %q", file, err, after)
				}
			})
		}
	}
}

func secret(name string) *node.Node {
	return node.Map(node.Entry("apiVersion", node.String("v1")), node.Entry("kind", node.String("Secret")),
		node.Entry("metadata", node.StringMap(map[string]string{"name": name})))
}

func names(set *Set) string {
	var all []string
	for _, r := range set.All() {
		all = append(all, r.String())
	}
	return strings.Join(all, ",")
}

func TestAddingAndRemovingWorkInEveryForm(t *testing.T) {
	for name, form := range savedForms {
		t.Run(name, func(t *testing.T) {
			before := strings.Replace(form, "@", "NodePort", 1)
			set := load(t, before)
			set.Add(secret("new"), set.Select("", "Service")[0])
			added := load(t, streamOf(t, set))
			if names(added) != names(set) {
				t.Fatalf("holds %s, not %s", names(added), names(set))
			}
			added.Remove(added.Namesake(secret("new")))
			if got := streamOf(t, added); strings.TrimSpace(got) != strings.TrimSpace(before) {
				t.Errorf("adding and removing left %q", got)
			}
			set.Remove(set.Select("", "Service")[0])
			if got := names(load(t, streamOf(t, set))); got != names(set) {
				t.Errorf("holds %s, not %s", got, names(set))
			}
		})
	}
}

func TestAnyTwoFormsJoinIntoOneStream(t *testing.T) {
	for _, first := range savedForms {
		for _, second := range savedForms {
			set := load(t, strings.Replace(first, "@", "a", 1), strings.Replace(second, "@", "b", 1))
			joined := streamOf(t, set)
			if got := names(load(t, joined)); got != names(set) || joined[0] == '{' {
				t.Fatalf("holds %s, not %s:\n%s", got, names(set), joined)
			}
		}
	}
}

func TestRemovingTheFirstDocumentKeepsTheLicence(t *testing.T) {
	set := load(t, "# licence\n\n# about the first\n"+other+"---\n"+other)
	set.Remove(set.All()[0])
	if got, want := streamOf(t, set), "# licence\n\n---\n"+other; got != want {
		t.Errorf("got %q", got)
	}
}

func TestNewResourcesTakeTheLayoutOfTheirNeighbour(t *testing.T) {
	const before = "apiVersion: v1\r\nkind: Service\r\nmetadata:\r\n    name: web\r\n"
	set := load(t, before)
	set.Add(secret("s"), set.All()[0])
	if got := streamOf(t, set); got != before+"---\r\napiVersion: v1\r\nkind: Secret\r\nmetadata:\r\n    name: s\r\n" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyWhatIsReadIsParsed(t *testing.T) {
	set := load(t, other+"---\n"+strings.Replace(service, "@", "a", 1))
	set.Select("", "Service")
	if name := node.Text(set.All()[0].Peek("metadata", "name")); name != "c" || set.All()[0].doc.parsed() {
		t.Errorf("read %q, parsed %v", name, set.All()[0].doc.parsed())
	}
}

func TestAListNeedsNoAPIVersion(t *testing.T) {
	if set := load(t, "kind: List\nitems:\n- {apiVersion: v1, kind: Service, metadata: {name: a}}\n"); len(set.Select("", "Service")) != 1 {
		t.Errorf("read %v", set.All())
	}
}

func TestBadInputNamesFileLineAndCause(t *testing.T) {
	const head = "# one\n---\napiVersion: v1\nkind: Service\nmetadata:\n"
	for tail, want := range map[string]string{
		"  name: {{ .Values.name }}\n":                                           "f.yaml:6: this is a template that has not been rendered",
		"  name: a\n{{- if .Values.x }}\nspec: {}":                               "f.yaml:7: this is a template that has not been rendered",
		"  name: a\n\tlabels: {}\n":                                              "f.yaml:7: a tab indents this line",
		"  name: a\nspec:\n  a: 1\n  a: 2\n":                                     `f.yaml:9: the key "a" is repeated`,
		"  name: a\nkind: Secret\n":                                              `f.yaml:7: the key "kind" is repeated`,
		"  name: a\n  b: 1\n labels: {}\n":                                       "f.yaml:8: invalid YAML: the indentation",
		"  name: a\n    labels: {}\n":                                            "f.yaml:7: invalid YAML: the indentation",
		"  name: a\n<<<<<<< HEAD\nspec: {}\n":                                    "f.yaml:7: this is a merge conflict marker",
		"  name: a\nspec: [1, 2\n":                                               "f.yaml:7: invalid YAML",
		"  name: \"a\nspec: 1\n":                                                 "f.yaml:6: invalid YAML",
		"  name: a\nb: {c: d}\nspec: *gone\n":                                    "f.yaml:8: invalid YAML: unknown anchor; a value that starts with *",
		"  name: a\nspec: caf\xe9\n":                                             "f.yaml:7: the byte 0xE9",
		"  name: a\n# b\n\uFEFFspec: v1\n":                                       "f.yaml:8: a byte order mark",
		"\u00a0 name: a\n":                                                       "f.yaml:6: this line has a no-break space",
		"  name:\u00a0a\n  b: 1\n":                                               "f.yaml:6: this line has a no-break space",
		"  name: a\n```\n":                                                       "f.yaml:7: this is a Markdown code fence",
		"  name: a\n\uFEFF---\na: b\n":                                           "f.yaml:7: a byte order mark",
		"  name: a\n----\na: b\n":                                                "f.yaml:7: a document separator is exactly",
		"  name: a\n ---\na: b\n":                                                "f.yaml:7: a document separator is exactly",
		"  name: a\nspec:\n\t\n  a: b\n":                                         "f.yaml:8: a tab indents this line",
		"  name: a\ntype:Opaque\na: b\n":                                         "f.yaml:7: the colon on this line needs a space",
		"  name: a\napiVersion: v1\n":                                            "or put --- between two resources",
		"  name: a\n---\n// b\n{\"a\": 1}\n":                                     "f.yaml:8: neither YAML nor JSON has // comments",
		"  name: a\n---\nWARNING: insecure. Location: x\n":                       "f.yaml:8: this is a tool's message",
		"  name: a\n---\n{\"a\": 1}\n{\"a\": 1\n\"b\": 2}\n":                     "f.yaml:10: invalid JSON",
		"  name: a\n---\nkind: A\nmetadata: {name: b}\n":                         `f.yaml:8: the resource "b" has no apiVersion`,
		"  name: a\n---\napiVersion: v1\nKind: A\nmetadata:\n  name: b\n":        `f.yaml:9: the key "Kind" must be written "kind"`,
		"  name: a\n---\n- {apiVersion: v1, kind: A, metadata: {name: b}}\n":     "f.yaml:8: this is a bare list of resources",
		"  name: a\n---\nkind: List\nitems:\n  metadata: {}\n":                   "f.yaml:10: items must be a list",
		"  name: a\n---\nkind: List\nitems:\n- {kind: A, metadata: {name: b}}\n": `f.yaml:10: the resource "b" has no apiVersion`,
		"  name: a\nspec: &a [*a]\n":                                             "an alias refers to itself",
	} {
		var set Set
		err := set.Load("f.yaml", []byte(head+tail))
		if err == nil {
			err = set.ParseAll()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", tail, err, want)
		}
	}
	if err := new(Set).Load("f.yaml", []byte("\xff\xfea\x00b")); err == nil || !strings.Contains(err.Error(), "UTF-16") {
		t.Errorf("half a UTF-16 unit gave %v", err)
	}
}

func aliasBomb(levels int) string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < levels; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	return text
}

func TestBombsAreRefusedInLittleMemory(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"aliases":         {aliasBomb(30), "aliases expand to more than"},
		"after much else": {strings.Repeat(other+"  b: "+strings.Repeat("x", 1<<20)+"\n---\n", 60) + aliasBomb(30), "aliases expand to more than"},
		"many bombs":      {strings.Repeat(aliasBomb(5)+"---\n", 2000), "aliases expand to more than"},
		"long strings":    {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 5000) + "]\n", "aliases expand to more than"},
		"flow nesting":    {"a: " + strings.Repeat("[", 1<<20), "nested more than 500"},
		"JSON nesting":    {`{"a":` + strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + "}", "nested more than 500"},
		"list nesting":    {strings.Repeat("- ", 1<<20) + "x\n", "nested more than 500"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := new(Set).Load("f", []byte(c.text))
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || !strings.Contains(err.Error(), c.want) || allocated > 150 {
			t.Errorf("%s: %v after allocating %d MiB", name, err, allocated)
		}
	}
}

func TestManyModestAnchorsAreNoBomb(t *testing.T) {
	document := "a: &a [" + strings.Repeat("x, ", 99) + "]\nb: *a\n---\n"
	if err := load(t, strings.Repeat(document, 2*node.MaxAliasedNodes/100)).ParseAll(); err != nil {
		t.Error(err)
	}
}

func TestEditTextKeepsTheLayout(t *testing.T) {
	for before, want := range map[string]string{
		"# mesh\na:   1":       "# mesh\na:   1\nk: v",
		"{\n  \"a\": 1\n}":     "{\n  \"a\": 1,\n  \"k\": \"v\"\n}",
		`{"a": 1}`:             `{"a": 1, "k": "v"}`,
		"{}":                   `{"k":"v"}`,
		"":                     "k: v\n",
		"# only a comment":     "# only a comment\nk: v\n",
		"k: 'v' # as it was\n": "k: 'v' # as it was\n",
	} {
		got, err := EditText(before, func(root *node.Node) error { node.Set(root, "k", node.String("v")); return nil })
		if err != nil || got != want {
			t.Errorf("%q gave %q, %v; want %q", before, got, err, want)
		}
	}
}
