// Package strict judges EnvoyFilters by the go-control-plane types that the importing program links.
// It shares no code and no table with meshpatch.
package strict

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"sigs.k8s.io/yaml"
)

var valueTypes = map[string]protoreflect.FullName{
	"BOOTSTRAP":           "envoy.config.bootstrap.v3.Bootstrap",
	"CLUSTER":             "envoy.config.cluster.v3.Cluster",
	"EXTENSION_CONFIG":    "envoy.config.core.v3.TypedExtensionConfig",
	"FILTER_CHAIN":        "envoy.config.listener.v3.FilterChain",
	"HTTP_FILTER":         "envoy.extensions.filters.network.http_connection_manager.v3.HttpFilter",
	"HTTP_ROUTE":          "envoy.config.route.v3.Route",
	"LISTENER":            "envoy.config.listener.v3.Listener",
	"LISTENER_FILTER":     "envoy.config.listener.v3.ListenerFilter",
	"NETWORK_FILTER":      "envoy.config.listener.v3.Filter",
	"ROUTE_CONFIGURATION": "envoy.config.route.v3.RouteConfiguration",
	"VIRTUAL_HOST":        "envoy.config.route.v3.VirtualHost",
}

type resource struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     json.RawMessage
}

type patch struct {
	ApplyTo string
	Match   struct{ Proxy struct{ ProxyVersion string } }
	Patch   struct {
		Operation string
		Value     json.RawMessage
	}
}

var separator = regexp.MustCompile(`(?m)^---.*$`)

// Faults lists what is wrong with the patch values of a YAML stream on an Istio release, such as 1.14.6.
func Faults(stream, release string) []string {
	var faults []string
	for _, text := range separator.Split(stream, -1) {
		var read resource
		if err := yaml.Unmarshal([]byte(text), &read); err != nil {
			return append(faults, err.Error())
		}
		if read.Kind != "EnvoyFilter" || read.Spec == nil {
			continue
		}
		var spec struct{ ConfigPatches []patch }
		if err := json.Unmarshal(read.Spec, &spec); err != nil {
			return append(faults, err.Error())
		}
		for index, each := range spec.ConfigPatches {
			if err := each.check(release); err != nil {
				faults = append(faults, fmt.Sprintf("%s, patch %d: %v", read.Metadata.Name, index, err))
			}
		}
	}
	return faults
}

func (p patch) check(release string) error {
	applies, err := regexp.MatchString(p.Match.Proxy.ProxyVersion, release)
	if err != nil || !applies || p.Patch.Operation == "REMOVE" {
		return err
	}
	messageType, err := protoregistry.GlobalTypes.FindMessageByName(valueTypes[p.ApplyTo])
	if err != nil {
		return fmt.Errorf("applyTo %q: %w", p.ApplyTo, err)
	}
	if p.ApplyTo == "EXTENSION_CONFIG" {
		if p.Patch.Value, err = withLocalModules(p.Patch.Value); err != nil {
			return err
		}
	}
	value := messageType.New()
	if err := protojson.Unmarshal(p.Patch.Value, value.Interface()); err != nil {
		return err
	}
	return validate(value, strings.HasPrefix(p.Patch.Operation, "MERGE"))
}

// withLocalModules does what Istio's agent does to an extension config: it fetches a Wasm module, and gives Envoy the file.
func withLocalModules(value json.RawMessage) (json.RawMessage, error) {
	if !bytes.HasPrefix(value, []byte("{")) {
		return value, nil
	}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(value, &fields)
	if err != nil || fields["remote"] != nil {
		return json.RawMessage(`{"local": {"filename": "module.wasm"}}`), err
	}
	for key := range fields {
		if fields[key], err = withLocalModules(fields[key]); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}
