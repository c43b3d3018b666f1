package routing

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

// fields lists paths that must lead to a single value or to nothing, since a field of the wrong type would be read as absent.
// In a path, "[]" is every item of a list and "*" every value of a map. A last step "{}" asks for a map, and "?" for a boolean.
type fields [][]string

func paths(texts ...string) fields {
	var all fields
	for _, text := range texts {
		all = append(all, strings.Split(text, "."))
	}
	return all
}

func pathsIn(prefix string, texts ...string) fields {
	all := paths(texts...)
	for i, path := range all {
		all[i] = slices.Concat(strings.Split(prefix, "."), path)
	}
	return all
}

var (
	labelFields    = paths("metadata.labels.*")
	ownerFields    = slices.Concat(labelFields, pathsIn("metadata.ownerReferences.[]", "apiVersion", "kind", "name", "controller.?"))
	delegateFields = paths("spec.hosts.[]", "spec.http.[].name", "spec.http.[].delegate.name", "spec.http.[].delegate.namespace")
	serviceFields  = slices.Concat(labelFields, paths("metadata.annotations.*"))

	// addressFields holds, for each kind, the fields that decide its hosts and paths.
	addressFields = map[string]fields{
		VirtualService: slices.Concat(paths("spec.hosts.[]", "spec.gateways.[]"), pathsIn("spec.http.[].match.[]", "gateways.[]", "uri.*", "authority.*")),
		HTTPRoute:      pathsIn("spec", "hostnames.[]", "parentRefs.[].*", "rules.[].matches.[].path.*"),
		KnativeService: slices.Concat(serviceFields, paths("spec.traffic.[].tag")),
		InferenceService: slices.Concat(serviceFields, paths("spec.predictor.name", "status.deploymentMode"),
			componentFields("predictor"), componentFields("transformer"), componentFields("explainer")),
	}
)

func componentFields(role string) fields {
	return pathsIn("spec."+role, "labels.*", "annotations.*", "canaryTrafficPercent")
}

// shapeError is a field of the wrong type.
type shapeError struct {
	place fn.Place
	cause string
}

func (e *shapeError) Error() string { return e.cause }

// check returns a *shapeError for the first field of the wrong type.
func (f fields) check(r *manifest.Resource) error {
	for _, path := range f {
		if wrong, cause := mismatch(r.Root(), "the resource", path); wrong != nil {
			return &shapeError{fn.At(r, wrong), cause}
		}
	}
	return nil
}

func mismatch(n *node.Node, name string, path []string) (wrong *node.Node, cause string) {
	if node.IsNull(n) {
		return nil, ""
	}
	fits, want := node.IsMap(n), "a map"
	switch {
	case len(path) == 0:
		fits, want = node.IsScalar(n), "a single value"
	case path[0] == "[]":
		fits, want = node.IsList(n), "a list"
	case path[0] == "?":
		if _, valid := node.ParseBool(n.Value); !valid || node.IsString(n) {
			return n, name + " is not true or false"
		}
		return nil, ""
	}
	switch {
	case !fits:
		return n, fmt.Sprintf("%s is %s, not %s", name, node.Describe(n), want)
	case len(path) == 0 || path[0] == "{}":
	case path[0] == "[]":
		for _, item := range n.Content {
			if wrong, cause = mismatch(item, "this item", path[1:]); wrong != nil {
				break
			}
		}
	case path[0] == "*":
		for key, value := range node.Fields(n) {
			if wrong, cause = mismatch(value, key, path[1:]); wrong != nil {
				break
			}
		}
	default:
		return mismatch(node.Get(n, path[0]), path[0], path[1:])
	}
	return wrong, cause
}

// reportShape reports an error if it is a field of the wrong type, and says whether it was.
func reportShape(pass *fn.Pass, err error) bool {
	shape, ok := errors.AsType[*shapeError](err)
	if ok {
		pass.Report(fn.Malformed, shape.place, "%v; correct it", shape)
	}
	return ok
}

// CheckDelegation reports a field of the wrong type among those that link a VirtualService to its delegates.
// It returns whether there was none.
func CheckDelegation(pass *fn.Pass, r *manifest.Resource) bool {
	return !reportShape(pass, delegateFields.check(r))
}
