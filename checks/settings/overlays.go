package settings

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

const notDeployed = "istiod cannot deploy the gateway"

// overlayKinds gives the kind that each key of a gateway's parameters patches: supportedOverlays in istio/istio's deploymentcontroller.go.
// The versions are those of the Kubernetes schema that kustomize has.
var overlayKinds = map[string]yaml.TypeMeta{
	"deployment":              {APIVersion: "apps/v1", Kind: "Deployment"},
	"service":                 {APIVersion: "v1", Kind: "Service"},
	"serviceAccount":          {APIVersion: "v1", Kind: "ServiceAccount"},
	"horizontalPodAutoscaler": {APIVersion: "autoscaling/v2beta2", Kind: "HorizontalPodAutoscaler"},
	"podDisruptionBudget":     {APIVersion: "policy/v1", Kind: "PodDisruptionBudget"},
}

func checkGatewayParameters(pass *fn.Pass) {
	var configMaps []*manifest.Resource
	for _, g := range pass.Mesh.DeployedGateways() {
		if ref := gateway.ParametersRef(g.Resource); ref != nil && pass.Mesh.InInput(g.Resource) {
			configMaps = append(configMaps, parametersOf(pass, g, ref)...)
		}
	}
	for _, r := range pass.Mesh.Mentioning(gateway.ClassDefaultsLabel, mesh.ConfigMap) {
		if r.Labels()[gateway.ClassDefaultsLabel] != "" && r.Implied() == nil {
			configMaps = append(configMaps, r)
		}
	}
	for _, r := range lists.Unique(configMaps) {
		if pass.Live.Holds(r) {
			continue
		}
		for key, text := range node.Fields(r.Root(), "data") {
			root, err := manifest.ParseText(text.Value)
			if err != nil {
				pass.Report(invalid, fn.At(r, text), "%s, because its overlay %s is not YAML: %v", notDeployed, key, err)
				continue
			}
			overlay := values.Merge([]values.Layer{{Resource: r, Root: root, Text: text}})
			statedIn(pass, overlay, 0).checkOverlay(key, overlay.Get())
		}
	}
}

// parametersOf returns the ConfigMap that a Gateway names, if it is in sight.
func parametersOf(pass *fn.Pass, g *gateway.Gateway, ref *node.Node) []*manifest.Resource {
	at, name := fn.At(g.Resource, ref), node.Text(ref, "name")
	found := pass.Mesh.Named(mesh.ConfigMap, g.Namespace, name)
	switch {
	case g.Minors != 0 && !g.Minors.Meets(istio.GatewayParameters.Set):
		pass.Report(unread, at, "Istio %s ignores parametersRef, which it reads from %s", g.Minors, istio.GatewayParameters.First())
		return nil
	case node.Text(ref, "kind") != mesh.ConfigMap.Name || node.Text(ref, "group") != "":
		pass.Report(invalid, at, `%s, because its parameters must be of kind ConfigMap and group ""`, notDeployed)
		return nil
	case len(found) == 0 && pass.Mesh.IsWhole():
		pass.Report(invalid, at, "%s, because its namespace has no ConfigMap %s", notDeployed, name)
	}
	return found
}

func (s stated) checkOverlay(key string, overlay *node.Node) {
	kind, known := overlayKinds[key]
	if !known && s.minors.Within(istio.UpTo(istio.Newest)) {
		keys := slices.Sorted(maps.Keys(overlayKinds))
		s.report(invalid, overlay, "%s, because it has no overlay %s; it has %s", notDeployed, key, strings.Join(keys, ", "))
	} else if schema := openapi.SchemaForResourceType(kind); schema != nil {
		s.checkFit(overlay, schema.Schema, []string{kind.Kind})
	}
}

func resolved(schema *spec.Schema) *spec.Schema {
	if schema.Ref.String() != "" {
		if target, err := openapi.Resolve(&schema.Ref, openapi.Schema()); err == nil {
			return target
		}
	}
	return schema
}

// checkFit compares a part of an overlay with its schema. path starts with the kind.
func (s stated) checkFit(value *node.Node, schema *spec.Schema, path []string) {
	if wanted := misfit(value, schema); wanted != "" {
		s.report(invalid, value, "%s, because %s takes %s", notDeployed, strings.Join(path, "."), wanted)
		return
	}
	schema = resolved(schema)
	for _, item := range node.Items(value) {
		if schema.Items != nil {
			s.checkFit(item, schema.Items.Schema, path)
		}
	}
	for key, field := range node.Fields(value) {
		below := append(slices.Clone(path), key)
		property, known := schema.Properties[key]
		switch {
		case strings.HasPrefix(key, "$"): // a directive of the strategic merge patch
		case known:
			s.checkFit(field, &property, below)
		case schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
			s.checkFit(field, schema.AdditionalProperties.Schema, below)
		default:
			if hint, sure := unknownField(schema, below); sure {
				s.report(invalid, field, "%s, because %s has no field %s%s", notDeployed, strings.Join(path, "."), key, hint)
			}
		}
	}
}

// misfit says what the schema takes, or gives "" if the value is that.
func misfit(value *node.Node, schema *spec.Schema) string {
	takesNumbers := strings.HasSuffix(schema.Ref.String(), ".Quantity") || strings.HasSuffix(schema.Ref.String(), ".IntOrString")
	_, isNumber := node.Number(value)
	switch types := resolved(schema).Type; {
	case node.IsNull(value) || takesNumbers && node.IsScalar(value):
	case types.Contains("object") && !node.IsMap(value):
		return "a map, not " + node.Describe(value)
	case types.Contains("array") && !node.IsList(value):
		return "a list, not " + node.Describe(value)
	case types.Contains("string") && !node.IsString(value):
		return "a string; quote the value"
	case types.Contains("integer") && (!isNumber || node.IsString(value)):
		return "a whole number, without quotes"
	case types.Contains("boolean") && value.Tag != node.Bool(true).Tag:
		return "true or false, without quotes"
	}
	return ""
}

// unknownField is sure only where a Kubernetes that is newer than the schema cannot have the field.
func unknownField(schema *spec.Schema, path []string) (hint string, sure bool) {
	const slips, specDepth = 1, 3
	key := path[len(path)-1]
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		if spell.Within(slips, key, name) {
			return "; did you mean " + name + "?", true
		}
	}
	if place := placeIn(schema, key); place != "" && len(path) <= specDepth {
		return "; it belongs under " + place, true
	}
	return "", len(path) == 2 || path[len(path)-2] == "metadata"
}

// placeIn gives the nearest path below the schema that has a field of the name, or "".
func placeIn(schema *spec.Schema, key string) string {
	const depth = 4
	level := map[string]*spec.Schema{"": schema}
	for range depth {
		next := map[string]*spec.Schema{}
		for above, parent := range level {
			for name, property := range parent.Properties {
				if property.Items != nil {
					property = *property.Items.Schema
				}
				next[strings.TrimPrefix(above+"."+name, ".")] = resolved(&property)
			}
		}
		for _, place := range slices.Sorted(maps.Keys(next)) {
			if _, has := next[place].Properties[key]; has && !strings.HasPrefix(place, "status") {
				return place
			}
		}
		level = next
	}
	return ""
}
