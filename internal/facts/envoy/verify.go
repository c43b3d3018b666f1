package envoy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Target is the releases that a patch has to suit.
type Target struct {
	Minors istio.Set
	// Oldest is the oldest of them, which may have what its minor's first release lacks.
	Oldest istio.Release
}

// usable gives the minors in which both istiod and Envoy know an item, or for an opaque one Envoy.
func (t Target) usable(s Support, istiod istio.Set, opaque bool) istio.Set {
	if opaque {
		return s.Envoy
	}
	for _, release := range s.Backports {
		if release.Minor == t.Oldest.Minor && release.Patch <= t.Oldest.Patch {
			istiod |= istio.Only(release.Minor).Set()
		}
	}
	return istiod & s.Envoy
}

// HasField reports whether a field of the object can be used in the whole target.
func (t Target) HasField(o *Object, name string) bool { return t.Lacks(o, name) == 0 }

// Lacks gives the minors of the target in which a field of the object cannot be used.
func (t Target) Lacks(o *Object, name string) istio.Set {
	field := Lookup(o.Message).Field(name)
	if field == nil {
		return t.Minors
	}
	return t.Minors &^ t.usable(field.Support, field.Istiod, o.Opaque)
}

// HasType reports whether an Any can hold the message in the whole target.
func (t Target) HasType(name string, opaque bool) bool {
	message := Lookup(name)
	return message != nil && t.Minors.Within(t.usable(message.Support, message.Linked, opaque))
}

// Links reports whether istiod can resolve the message in the whole target, whatever Envoy makes of it.
func (t Target) Links(message *Type) bool {
	return t.Minors.Within(t.usable(Support{Envoy: istio.Always, Backports: message.Backports}, message.Linked, false))
}

// FaultKind tells faults apart by their cause.
type FaultKind int

// The kinds of fault.
const (
	// Lacking is for what only other versions have.
	Lacking FaultKind = iota
	// Unknown is for what no version has.
	Unknown
	// Inert is for what the target's API marks as not implemented.
	Inert
	// Malformed is for a value of the wrong shape.
	Malformed
)

// Fault is something in a patch value that the target does not accept.
type Fault struct {
	Kind FaultKind
	// Node is the key or value at fault.
	Node *node.Node
	Text string
	// Within is the value of a lacking field or type. Faults inside it say nothing new.
	Within *node.Node
	// Minors is those of the target that do not accept it.
	Minors istio.Set
	// Since is the first minor that has a lacking item, or 0.
	Since istio.Minor
	// Undecodable is true if the fault stops even a decoder that skips unknown fields.
	Undecodable bool
	// Misnamed is true for an unknown field that Text gives the right name or place of.
	Misnamed bool
}

// Verify compares a value of the given message with the target's API.
func (t Target) Verify(value *node.Node, message string) []Fault {
	v := verifier{Target: t}
	Walk(value, message, func(o *Object) {
		if o.Message == AnyType {
			v.typeURL(o)
		} else {
			v.fields(o)
		}
	})
	return v.faults
}

type verifier struct {
	Target
	faults []Fault
}

func (v *verifier) add(kind FaultKind, at *node.Node, format string, args ...any) {
	v.faults = append(v.faults, Fault{Kind: kind, Node: at, Minors: v.Minors, Text: fmt.Sprintf(format, args...)})
}

func (v *verifier) support(at, within *node.Node, item string, s Support, usable istio.Set) {
	lacking, count := v.Minors&^usable, len(v.faults)
	switch {
	case lacking != 0 && usable == 0:
		v.add(Lacking, at, "no Istio can read %s", item)
	case lacking != 0:
		v.add(Lacking, at, "Istio %s lacks %s, which is in Istio %s%s", lacking, item, usable, backported(s, lacking))
		v.faults[count].Since = usable.First()
	case v.Minors.Meets(s.Inert):
		v.add(Inert, at, "the Envoy of Istio %s marks %s as not implemented", v.Minors&s.Inert, item)
		if works := usable &^ s.Inert & istio.From(v.Minors.First()); works != 0 {
			v.faults[count].Since = works.First()
		}
	}
	if len(v.faults) > count {
		v.faults[count].Within, v.faults[count].Minors = within, lacking|v.Minors&s.Inert
	}
}

func backported(s Support, lacking istio.Set) string {
	for _, release := range s.Backports {
		if (lacking & s.Envoy).Has(release.Minor) {
			return fmt.Sprintf(", and in %s from %s.%d", release.Minor, release.Minor, release.Patch)
		}
	}
	return ""
}

// inTable reports whether a name is in a package that the table covers. Other types are not checked.
func inTable(name string) bool {
	return strings.HasPrefix(name, "envoy.config.") || strings.HasPrefix(name, "envoy.extensions.") ||
		strings.HasPrefix(name, "envoy.api.")
}

// linkedBesides reports whether a name is in one of the other packages that istiod is built with.
func linkedBesides(name string) bool {
	return slices.ContainsFunc([]string{"google.", "udpa.", "xds.", "istio.", "io.istio.", "stats.", "stackdriver.", "envoy.tcp."},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (v *verifier) typeURL(o *Object) {
	packed := Unpack(o.Node)
	message := Lookup(packed.Name)
	advice := "; for an extension of your own build, wrap its config in a " + UDPATypedStruct
	if packed.Opaque {
		advice = ""
		for key := range node.Fields(o.Node) {
			if !slices.Contains([]string{"@type", "type_url", "typeUrl", "value"}, key) {
				v.add(Unknown, node.Key(o.Node, key), "a TypedStruct has no field %q; the extension's settings go under value", key)
			}
		}
	}
	switch {
	case packed.URL != nil && !node.IsString(packed.URL):
		v.add(Malformed, packed.URL, "a type is a string such as %s, not %s", TypeURL("PACKAGE.Message"), node.Describe(packed.URL))
	case packed.Name == "" && packed.Opaque:
		v.add(Malformed, o.Node, "a TypedStruct needs a type_url")
	case packed.Name == "" && !o.Opaque:
		v.add(Malformed, o.Node, `this needs an "@type"`)
	case packed.Body != nil && !node.IsMap(packed.Body):
		v.add(Malformed, packed.Body, "the value of a TypedStruct is a map, not %s", node.Describe(packed.Body))
	case packed.Name != "" && !strings.Contains(packed.Name, "."):
		v.add(Unknown, packed.URL, "no Envoy has the type %s, which lacks its package%s", packed.Name, withPackage(packed.Name))
	case message != nil:
		v.support(packed.URL, o.Node, "the type "+packed.Name, message.Support,
			v.usable(message.Support, message.Linked, o.Opaque || packed.Opaque))
	case inTable(packed.Name) || !packed.Opaque && !o.Opaque && !linkedBesides(packed.Name):
		v.add(Unknown, packed.URL, "no Envoy has the type %s%s", packed.Name, cmp.Or(nearType(packed.Name), advice))
	}
}

// withPackage suggests the first v3 type that has a bare message name.
func withPackage(name string) string {
	found := lists.First(TypeNames(), func(full string) bool { return strings.HasSuffix(full, ".v3."+name) })
	if found == "" {
		return ""
	}
	return "; write it in full, such as " + TypeURL(found)
}

// nearType suggests a v3 type with the same last word or, failing that, the same package.
func nearType(name string) string {
	dot := strings.LastIndexByte(name, '.')
	candidates := lists.Filter(TypeNames(), func(other string) bool {
		return strings.Contains(other, ".v3") && (strings.HasSuffix(other, name[dot:]) || strings.HasPrefix(other, name[:dot+1]))
	})
	return spell.Hint(name, candidates)
}

func (v *verifier) fields(o *Object) {
	message := Lookup(o.Message)
	if message.ofInstall() && !v.Minors.Meets(message.Istiod) {
		return // The field that holds it is lacking too, or had a message of another name then.
	}
	taken := map[string]string{}
	for key, value := range node.Fields(o.Node) {
		at, field := node.Key(o.Node, key), message.Field(key)
		if key == "@type" && o.Parent != nil && o.Parent.Node == o.Node {
			continue
		}
		if field == nil {
			hint := nearField(o, key)
			v.add(Unknown, at, "%s has no field %q in any release of %s%s", message.ShortName(), key, apiOf(message), hint)
			v.faults[len(v.faults)-1].Misnamed = hint != ""
			continue
		}
		if node.IsNull(value) {
			continue
		}
		slot := field.Name
		if field.Oneof != "" {
			slot = "oneof " + field.Oneof
		}
		if other, ok := taken[slot]; ok && (message.Field(other) != field || !node.Equal(value, node.Get(o.Node, other))) {
			v.add(Malformed, at, "%s and %s are both set, and only one of them is kept", other, key)
		}
		taken[slot] = key
		v.support(at, value, message.ShortName()+"."+message.written(field), field.Support, v.usable(field.Support, field.Istiod, o.Opaque))
		count := len(v.faults)
		v.value(at, field, value, o.Opaque)
		for i := range v.faults[count:] {
			v.faults[count+i].Undecodable = true
		}
	}
}

func apiOf(message *Type) string {
	if IsOwn(message.Name) || message.ofInstall() {
		return "Istio"
	}
	return "Envoy's v3 API"
}

func nearField(o *Object, key string) string {
	for above := o.Parent; above != nil; above = above.Parent {
		if message := Lookup(above.Message); message != nil && message.Field(key) != nil && key != "config" {
			return "; " + message.ShortName() + ", further out, has one"
		}
	}
	message := Lookup(o.Message)
	if path := pathTo(message, key); path != "" {
		return "; it belongs under " + path
	}
	family := Family(o.Message)
	for _, other := range []string{ConfigOf(family), RouteConfigOf(family)} {
		if t := Lookup(other); t != nil && o.Parent != nil && o.Parent.Message == AnyType && t.Field(key) != nil {
			return "; it is a field of " + t.ShortName()
		}
	}
	if hint := spell.Hint(key, message.FieldNames()); hint != "" || message.ofInstall() {
		return hint
	}
	if message.Field("typed_config") != nil {
		return `; its settings go in typed_config, with an "@type"`
	}
	return otherPatch(key)
}

// otherPatch names the commonly patched messages that have a field of the name, unless many do.
func otherPatch(key string) string {
	const most = 2
	var found []string
	for _, place := range [][2]string{
		{Listener, "applyTo LISTENER"}, {FilterChain, "applyTo FILTER_CHAIN"}, {ConfigOf(ConnectionManager), "the typed_config of applyTo NETWORK_FILTER"},
		{RouteConfiguration, "applyTo ROUTE_CONFIGURATION"}, {VirtualHost, "applyTo VIRTUAL_HOST"}, {Route, "applyTo HTTP_ROUTE"},
		{"envoy.config.route.v3.RouteAction", "route in applyTo HTTP_ROUTE"}, {Cluster, "applyTo CLUSTER"},
		{UpstreamTLS, "the transport_socket of applyTo CLUSTER"}, {DownstreamTLS, "the transport_socket of applyTo FILTER_CHAIN"},
	} {
		if t := Lookup(place[0]); t.Field(key) != nil {
			found = append(found, t.ShortName()+" ("+place[1]+")")
		}
	}
	if len(found) == 0 || len(found) > most {
		return ""
	}
	return "; it is a field of " + strings.Join(found, " and of ")
}

// pathTo gives the nearest fields, at most two deep, whose message has a field of the name, or "".
func pathTo(message *Type, key string) string {
	const depth, most = 2, 2
	level := map[string]*Type{"": message}
	for range depth {
		next := map[string]*Type{}
		var found []string
		for path, t := range level {
			for _, field := range t.Fields {
				element, _ := field.Element()
				if inner := Lookup(element); inner != nil && !inner.Enum {
					next[path+t.written(field)+"."] = inner
					if inner.Field(key) != nil {
						found = append(found, path+t.written(field))
					}
				}
			}
		}
		// A name that many messages have, such as name, points nowhere.
		if slices.Sort(found); len(found) > most || key == "config" {
			return ""
		} else if len(found) > 0 {
			return strings.Join(found, " or ")
		}
		level = next
	}
	return ""
}
