// Package proxymodel is a small model, for tests, of how istiod applies EnvoyFilters to a gateway and how each
// generation of Envoy picks per-route configuration. It shares no code with the functions that it judges.
package proxymodel

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"
)

const (
	rootNamespace = "istio-system"
	routerName    = "envoy.filters.http.router"
)

// The first minor with each rule of order, from initEnvoyFilters and EnvoyFilters in Istio's pilot/pkg/model/push_context.go.
// They repeat facts of internal/facts/istio on purpose: a wrong fact there must not make the model agree.
const (
	// priorities order the EnvoyFilters of one namespace. Those of the root namespace still come first.
	priorities                 = 11
	prioritiesAcrossNamespaces = 22
)

// Proxy is a gateway on one Istio minor.
type Proxy struct {
	Namespace string
	Labels    map[string]string
	Minor     int
	// Reversed means that the EnvoyFilters were created in the reverse order of their names. No manifest can rule that out.
	Reversed bool
}

// Version is what proxyVersion matches against.
func (p Proxy) Version() string { return fmt.Sprintf("1.%d.2", p.Minor) }

// Config is the part of a proxy's configuration that decides which filters run on a route.
type Config struct {
	Filters []*hcm.HttpFilter
	Routes  *route.RouteConfiguration
}

type patch = networking.EnvoyFilter_EnvoyConfigObjectPatch

// Build applies the EnvoyFilters in a stream to a copy of the routes, and to a chain that holds only the router.
func Build(stream string, proxy Proxy, routes *route.RouteConfiguration) (Config, error) {
	objects, err := ReadEnvoyFilters(stream)
	if err != nil {
		return Config{}, err
	}
	b := builder{patches: patchesFor(proxy, objects)}
	config := Config{Filters: b.filters(), Routes: proto.CloneOf(routes)}
	b.patchRoutes(config.Routes)
	return config, b.err
}

func patchesFor(proxy Proxy, objects []EnvoyFilter) []*patch {
	local := func(object EnvoyFilter) int {
		if object.Namespace == rootNamespace {
			return 0
		}
		return 1
	}
	slices.SortFunc(objects, func(a, b EnvoyFilter) int {
		age := cmp.Compare(a.Name, b.Name)
		if proxy.Reversed {
			age = -age
		}
		priority, namespace := cmp.Compare(a.Spec.GetPriority(), b.Spec.GetPriority()), cmp.Compare(local(a), local(b))
		switch {
		case proxy.Minor < priorities:
			return cmp.Or(namespace, age)
		case proxy.Minor < prioritiesAcrossNamespaces:
			return cmp.Or(namespace, priority, age)
		}
		return cmp.Or(priority, namespace, age)
	})
	var patches []*patch
	for _, object := range objects {
		for _, each := range object.Spec.GetConfigPatches() {
			if proxy.selectedBy(object) && proxy.matches(each.GetMatch()) {
				patches = append(patches, each)
			}
		}
	}
	return patches
}

func (p Proxy) selectedBy(object EnvoyFilter) bool {
	for key, value := range object.Spec.GetWorkloadSelector().GetLabels() {
		if p.Labels[key] != value {
			return false
		}
	}
	return slices.Contains([]string{"", p.Namespace, rootNamespace}, object.Namespace)
}

func (p Proxy) matches(match *networking.EnvoyFilter_EnvoyConfigObjectMatch) bool {
	inVersion, err := regexp.MatchString(match.GetProxy().GetProxyVersion(), p.Version())
	return err == nil && inVersion && (match.GetContext() == networking.EnvoyFilter_ANY || match.GetContext() == networking.EnvoyFilter_GATEWAY)
}

// builder keeps the first error that it meets.
type builder struct {
	patches []*patch
	err     error
}

func (b *builder) fail(err error) { b.err = cmp.Or(b.err, err) }

func (b *builder) applyingTo(target networking.EnvoyFilter_ApplyTo) []*patch {
	return slices.DeleteFunc(slices.Clone(b.patches), func(p *patch) bool { return p.GetApplyTo() != target })
}

func valueOf[Message proto.Message](b *builder, p *patch, value Message) Message {
	text, err := protojson.Marshal(p.GetPatch().GetValue())
	b.fail(err)
	b.fail(protojson.Unmarshal(text, value))
	return value
}

func isMerge(p *patch) bool { return p.GetPatch().GetOperation() == networking.EnvoyFilter_Patch_MERGE }

// filters does every merge after every other operation, as istiod does.
func (b *builder) filters() []*hcm.HttpFilter {
	chain := []*hcm.HttpFilter{{Name: routerName}}
	patches := b.applyingTo(networking.EnvoyFilter_HTTP_FILTER)
	anchor := func(p *patch) string {
		return p.GetMatch().GetListener().GetFilterChain().GetFilter().GetSubFilter().GetName()
	}
	for _, p := range patches {
		at := slices.IndexFunc(chain, func(filter *hcm.HttpFilter) bool { return filter.GetName() == anchor(p) })
		chain = place(chain, valueOf(b, p, &hcm.HttpFilter{}), p, anchor(p) != "", at)
	}
	for _, p := range patches {
		for _, filter := range chain {
			if isMerge(p) && filter.GetTypedConfig() != nil && (anchor(p) == "" || anchor(p) == filter.GetName()) {
				b.fail(mergeFilter(filter, valueOf(b, p, &hcm.HttpFilter{})))
			}
		}
	}
	return chain
}

// place does an operation other than a merge. An anchored patch whose anchor is not found has at < 0.
func place[Item any](list []Item, item Item, p *patch, anchored bool, at int) []Item {
	switch operation := p.GetPatch().GetOperation(); {
	case operation == networking.EnvoyFilter_Patch_INSERT_FIRST, operation == networking.EnvoyFilter_Patch_INSERT_BEFORE && !anchored:
		return slices.Insert(list, 0, item)
	case operation == networking.EnvoyFilter_Patch_ADD, operation == networking.EnvoyFilter_Patch_INSERT_AFTER && !anchored:
		return append(list, item)
	case !anchored || at < 0:
	case operation == networking.EnvoyFilter_Patch_INSERT_BEFORE:
		return slices.Insert(list, at, item)
	case operation == networking.EnvoyFilter_Patch_INSERT_AFTER:
		return slices.Insert(list, at+1, item)
	case operation == networking.EnvoyFilter_Patch_REPLACE:
		list[at] = item
	case operation == networking.EnvoyFilter_Patch_REMOVE:
		return slices.Delete(list, at, at+1)
	}
	return list
}

// mergeFilter takes only the name and the typed config from a patch.
func mergeFilter(filter, from *hcm.HttpFilter) error {
	filter.Name = cmp.Or(from.GetName(), filter.GetName())
	if from.GetTypedConfig() == nil {
		return nil
	}
	merged, err := filter.GetTypedConfig().UnmarshalNew()
	if err != nil {
		return err
	}
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(from.GetTypedConfig().GetValue(), merged); err != nil {
		return err
	}
	return filter.GetTypedConfig().MarshalFrom(merged)
}
