package main

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/descriptorpb"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
)

// begin makes the minor the table's newest, with nothing in it yet.
func begin(table *envoy.Table, minor istio.Minor) {
	onward := istio.From(minor)
	forget := func(s *envoy.Support) {
		s.Istiod, s.Envoy, s.Inert = s.Istiod&^onward, s.Envoy&^onward, s.Inert&^onward
	}
	for _, t := range table.Types {
		forget(&t.Support)
		t.Linked &^= onward
		for _, field := range t.Fields {
			forget(&field.Support)
		}
	}
	table.Newest = minor
}

func isOwn(file protoFile) bool { return envoy.IsOwn(file.GetPackage() + ".") }

func isEnvoys(file protoFile) bool {
	return strings.HasPrefix(file.GetPackage(), "envoy.") && !isOwn(file)
}

// recordEnvoyTypes records what istiod and the proxy have of Envoy's API. What they have is taken to last.
func recordEnvoyTypes(table *envoy.Table, s *sources) error {
	pin, pinErr := s.pin()
	proxy, proxyErr := s.envoy()
	imported, istioErr := s.imported()
	if err := errors.Join(pinErr, proxyErr, istioErr); err != nil {
		return err
	}
	recordIstiod(table, pin, isEnvoys, imported)
	onward := istio.From(table.Newest)
	for _, file := range proxy {
		r := recorder{table: table, file: file, mark: func(s *envoy.Support, hidden bool) {
			s.Envoy |= onward
			if hidden {
				s.Inert |= onward
			}
		}}
		if isEnvoys(file) {
			r.scope(file.GetPackage(), file.MessageType, file.EnumType)
		}
	}
	return nil
}

// recordOwnTypes records the types of Istio's own filters as istiod has them, from istio/api and from Envoy's contrib.
// The proxy's copies are not read, so it is taken to know all that any istiod does.
func recordOwnTypes(table *envoy.Table, s *sources) error {
	pin, pinErr := s.pin()
	files, ownErr := readOwnAPI(s)
	imported, istioErr := s.imported()
	if err := errors.Join(pinErr, ownErr, istioErr); err != nil {
		return err
	}
	recordIstiod(table, slices.Concat(pin, files), isOwn, imported)
	for _, t := range table.Types {
		t.Envoy = istio.Always
		for _, field := range t.Fields {
			field.Envoy = istio.Always
		}
	}
	return nil
}

// readOwnAPI reads istio/api or, for the old minors that kept these types in istio/istio, that.
func readOwnAPI(s *sources) ([]protoFile, error) {
	const formerHome = "pkg/envoy/config"
	tree, err := s.istio()
	if err != nil {
		return nil, err
	}
	if _, err := fs.Stat(tree, formerHome); err == nil {
		return readAPI(tree, formerHome)
	}
	if tree, err = s.api(); err != nil {
		return nil, err
	}
	return readAPI(tree, "envoy")
}

func recordIstiod(table *envoy.Table, files []protoFile, wanted func(protoFile) bool, imported map[string]bool) {
	onward, linked := istio.From(table.Newest), linkedPackages(files, imported)
	for _, file := range files {
		r := recorder{table: table, file: file, mark: func(s *envoy.Support, _ bool) { s.Istiod |= onward }}
		if linked[path.Dir(file.GetName())] {
			r.linked = onward
		}
		if wanted(file) {
			r.scope(file.GetPackage(), file.MessageType, file.EnumType)
		}
	}
}

// linkedPackages gives the directories of the files whose Go packages are imported, and of those that they import in turn.
func linkedPackages(files []protoFile, imported map[string]bool) map[string]bool {
	needs := map[string][]string{}
	for _, file := range files {
		dir := path.Dir(file.GetName())
		needs[dir] = append(needs[dir], file.Dependency...)
	}
	linked := map[string]bool{}
	var link func(dir string)
	link = func(dir string) {
		if !linked[dir] {
			linked[dir] = true
			for _, file := range needs[dir] {
				link(path.Dir(file))
			}
		}
	}
	for dir := range needs {
		if imported[dir] {
			link(dir)
		}
	}
	return linked
}

// recorder marks everything that one file declares.
type recorder struct {
	table  *envoy.Table
	file   protoFile
	linked istio.Set
	mark   func(s *envoy.Support, hidden bool)
}

func (r recorder) scope(prefix string, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
	for _, enum := range enums {
		t := r.addType(prefix + "." + enum.GetName())
		t.Enum = true
		for _, value := range enum.Value {
			r.addField(t, envoy.Field{Name: value.GetName()})
		}
	}
	for _, message := range messages {
		if !message.GetOptions().GetMapEntry() {
			r.message(prefix+"."+message.GetName(), message)
		}
	}
}

func (r recorder) message(name string, message *descriptorpb.DescriptorProto) {
	t := r.addType(name)
	t.Linked |= r.linked
	if old := r.table.Types[previousType(message)]; old != nil && !strings.Contains(old.Name, ".v3") && old != t {
		old.Successor = name
	}
	for _, field := range message.Field {
		described := envoy.Field{Name: field.GetName(), Type: fieldType(message, field)}
		if field.OneofIndex != nil && !field.GetProto3Optional() {
			described.Oneof = message.OneofDecl[field.GetOneofIndex()].GetName()
		}
		r.addField(t, described)
	}
	r.scope(name, message.NestedType, message.EnumType)
}

func (r recorder) isHidden(name, member string) bool {
	return r.file.hidden[goName(strings.TrimPrefix(name, r.file.GetPackage()), member)]
}

func (r recorder) addType(name string) *envoy.Type {
	if r.table.Types[name] == nil {
		r.table.Types[name] = &envoy.Type{Name: name}
	}
	t := r.table.Types[name]
	r.mark(&t.Support, r.isHidden(name, ""))
	return t
}

func (r recorder) addField(t *envoy.Type, described envoy.Field) {
	if strings.HasPrefix(described.Name, "hidden_envoy_deprecated_") {
		return
	}
	i, found := slices.BinarySearchFunc(t.Fields, described.Name, func(f *envoy.Field, name string) int {
		return strings.Compare(f.Name, name)
	})
	if !found {
		t.Fields = slices.Insert(t.Fields, i, &described)
	}
	field := t.Fields[i]
	field.Type, field.Oneof = described.Type, described.Oneof
	r.mark(&field.Support, r.isHidden(t.Name, field.Name))
}

func fieldType(message *descriptorpb.DescriptorProto, field *descriptorpb.FieldDescriptorProto) string {
	name := strings.TrimPrefix(field.GetTypeName(), ".")
	if name == "" {
		name = strings.ToLower(strings.TrimPrefix(field.GetType().String(), "TYPE_"))
	}
	if field.GetLabel() != descriptorpb.FieldDescriptorProto_LABEL_REPEATED {
		return name
	}
	for _, nested := range message.NestedType {
		if nested.GetOptions().GetMapEntry() && strings.HasSuffix(name, "."+message.GetName()+"."+nested.GetName()) {
			return "map<" + fieldType(nested, nested.Field[1]) + ">"
		}
	}
	return "[]" + name
}

// previousType reads the option udpa.annotations.versioning.previous_message_type.
func previousType(message *descriptorpb.DescriptorProto) string {
	const versioning, previousMessageType = 7881811, 1
	return string(wireField(wireField(message.GetOptions().ProtoReflect().GetUnknown(), versioning), previousMessageType))
}

func wireField(wire []byte, wanted protowire.Number) []byte {
	for len(wire) > 0 {
		number, kind, length := protowire.ConsumeField(wire)
		if length < 0 {
			return nil
		}
		if number == wanted && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(wire[protowire.SizeTag(number):])
			return value
		}
		wire = wire[length:]
	}
	return nil
}
