package envoy

import (
	"cmp"
	_ "embed" // for the table of rules
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// rulesText holds the validation rules of Envoy's API, by message. An item is a field, which "items", "keys" or "values"
// may follow, or a oneof. A fact is a rule of protoc-gen-validate with its arguments, or one of these:
//
//	oneof FIELD...  one of the fields has to be set
//	optional        the field's rules hold only if it is set, as for the member of a oneof
//	nonzero         the enum cannot have its default value
//
//go:embed rules.txt
var rulesText string

// rule is a row of rulesText.
type rule struct {
	field, part, name string
	args              []string
	minors            istio.Set
	// test gives what a value has to be, or "" if it is that. It is nil for a rule that is not about one value.
	test func(value) string
}

type rules []rule

var rulesOf = table.Lazy(rulesText, func(rows []table.Row) rules {
	var all rules
	for _, row := range rows {
		r := rule{minors: row.Minors}
		r.field, r.part, _ = strings.Cut(row.Item, " ")
		r.name, r.args = splitRule(row.Fact)
		r.test = compileRule(r.name, r.args)
		all = append(all, r)
	}
	all.joinOpenRanges()
	return all
})

// joinOpenRanges handles an upper bound below the lower one, which means that a value has to keep one of the two.
func (all rules) joinOpenRanges() {
	single := slices.Clone(all)
	for i, lower := range single {
		for k, upper := range single {
			if !strings.HasPrefix(lower.name, "gt") || !strings.HasPrefix(upper.name, "lt") ||
				lower.field != upper.field || lower.part != upper.part || !lower.minors.Meets(upper.minors) {
				continue
			}
			if bound := func(r rule) float64 { return value{Node: node.String(r.args[0])}.number() }; bound(upper) < bound(lower) {
				either := func(v value) string {
					if upper.test(v) == "" || lower.test(v) == "" {
						return ""
					}
					return lower.test(v) + ", or " + strings.TrimPrefix(upper.test(v), "must be ")
				}
				all[i].test, all[k].test = either, func(value) string { return "" }
			}
		}
	}
}

// where gives the minors on which a field, or a part of it, has a rule.
func (all rules) where(field, part, name string) (minors istio.Set) {
	for _, r := range all {
		if r.field == field && r.part == part && r.name == name {
			minors |= r.minors
		}
	}
	return minors
}

// Violation is a value that fits Envoy's API and breaks one of its validation rules.
type Violation struct {
	// Node is the value or, if something is Missing, the object that lacks it.
	Node    *node.Node
	Missing bool
	Text    string
	Minors  istio.Set
}

// Violations applies Envoy's validation rules to the fields of one object. A partial object is merged into another,
// which may have what it lacks.
func (t Target) Violations(o *Object, partial bool) []Violation {
	all, message := rulesOf(o.Message), Lookup(o.Message)
	var found []Violation
	add := func(v Violation) {
		if at := slices.IndexFunc(found, func(other Violation) bool { return other.Node == v.Node && other.Text == v.Text }); at >= 0 {
			found[at].Minors |= v.Minors
		} else if v.Minors != 0 {
			found = append(found, v)
		}
	}
	missing := func(what string, minors istio.Set) {
		if !partial {
			add(Violation{o.Node, true, message.ShortName() + " needs " + what, minors})
		}
	}
	isSet := func(name string) bool { return Get(o.Node, name) != nil }
	for _, r := range all {
		minors, field := t.Minors&r.minors, message.Field(r.field)
		if r.name == "oneof" && !slices.ContainsFunc(r.args, isSet) {
			missing(oneOf(r.args), minors)
		}
		if minors == 0 || field == nil {
			continue
		}
		element, shape := field.Element()
		given, present := Get(o.Node, field.Name), all.where(r.field, "", "optional")
		for _, v := range valuesFor(r.part, field, given, o.Opaque) {
			applies, implicit := minors, r.part == "" && (shape != Single || !hasPresence(element))
			if v.isZero() {
				applies &^= all.where(r.field, r.part, "ignore_empty")
			}
			// A value that equals the default is not sent, unless the field tells the two apart.
			if given == nil {
				applies &^= present
			} else if partial && implicit && v.isZero() {
				applies &= present
			}
			switch {
			case given == nil && (r.name == "required" || r.name == "nonzero" || implicit && r.test != nil && !isEnum(v.typeName) && r.test(v) != ""):
				missing(field.Name, applies)
			case given == nil || r.test == nil || partial && strings.HasPrefix(r.name, "min_") && shape != Single && r.part == "":
			case r.test(v) != "":
				add(Violation{v.Node, false, fmt.Sprintf("%s.%s %s", message.ShortName(), field.Name, r.test(v)), applies})
			}
		}
	}
	return found
}

func oneOf(fields []string) string {
	if len(fields) == 1 {
		return fields[0]
	}
	return "one of " + strings.Join(fields, ", ")
}

// hasPresence reports whether a field of the type can be absent, rather than have its default value.
func hasPresence(typeName string) bool {
	return strings.Contains(typeName, ".") && !isEnum(typeName)
}

// valuesFor lists what a rule on a part of a field is about. It leaves out values of the wrong shape, which Verify reports.
func valuesFor(part string, field *Field, given *node.Node, opaque bool) []value {
	element, shape := field.Element()
	var values []value
	switch {
	case part == "" && (given == nil || shape != Single):
		if given == nil || node.IsList(given) && shape == List || node.IsMap(given) && shape == Map {
			values = append(values, value{Node: given, typeName: field.Type})
		}
	case part == "keys":
		for key := range node.Fields(given) {
			values = append(values, value{Node: node.Key(given, key), typeName: "string"})
		}
	case given != nil:
		for _, item := range field.Values(given) {
			if v := (value{item, element}); !node.IsNull(item) && mismatch(element, item, opaque) == "" || isEnum(v.typeName) {
				values = append(values, v)
			}
		}
	}
	return values
}

// Unvalidated reports whether Envoy's validation passes over the object, because a field that holds it says so.
func (o *Object) Unvalidated() bool {
	for ; o.Parent != nil && o.Parent.Message != AnyType; o = o.Parent {
		for _, r := range rulesOf(o.Parent.Message) {
			if r.name == "skip" && Get(o.Parent.Node, r.field) == o.Node {
				return true
			}
		}
	}
	return false
}

//go:embed unbuilt.txt
var unbuiltText string

var unbuilt = table.Lazy(unbuiltText, func(rows []table.Row) istio.Set { return rows[0].Minors })

// Unbuilt gives the minors whose proxy is built without the extension that a message configures, although the API has it.
func Unbuilt(message string) istio.Set {
	t := cmp.Or(Lookup(message), &Type{Name: message})
	return unbuilt(strings.TrimSuffix(strings.TrimSuffix(message, t.ShortName()), "."))
}
