package mergeduplicates

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// alternatives lists the maps in which only one of some keys may be set.
var alternatives = []struct {
	tails []string
	// keys are those that exclude each other. With none, all do but "name".
	keys []string
}{
	{[]string{"env"}, []string{"value", "valueFrom"}},
	{[]string{"env.valueFrom", "spec.volumes", "lifecycle.postStart", "lifecycle.preStop"}, nil},
	{[]string{"livenessProbe", "readinessProbe", "startupProbe"}, []string{"exec", "httpGet", "tcpSocket", "grpc"}},
	{[]string{"spec"}, []string{"minAvailable", "maxUnavailable"}},
	{[]string{"clientConfig"}, []string{"url", "service"}},
	{[]string{"defaultBackend"}, []string{"service", "resource"}},
	{[]string{"defaultBackend.service.port"}, []string{"name", "number"}},
	{[]string{"trafficPolicy.loadBalancer"}, []string{"simple", "consistentHash"}},
	{[]string{"consistentHash"}, []string{"httpHeaderName", "httpCookie", "useSourceIp", "httpQueryParameterName"}},
	{[]string{"consistentHash"}, []string{"ringHash", "maglev"}},
}

func (m *merger) resolveAlternatives(p node.Path, ours, theirs *node.Node) {
	for _, choice := range alternatives {
		if !endsIn(p, choice.tails...) {
			continue
		}
		ourKey, theirKey := chosenKey(ours, choice.keys), chosenKey(theirs, choice.keys)
		if ourKey == "" || theirKey == "" || ourKey == theirKey {
			continue
		}
		if m.conflict(p, entryOf(ours, ourKey), entryOf(theirs, theirKey)) {
			node.Delete(ours, ourKey)
		} else {
			node.Delete(theirs, theirKey)
		}
	}
}

// chosenKey returns the one alternative that object sets, or "" if it sets none or several.
func chosenKey(object *node.Node, among []string) string {
	keys := slices.DeleteFunc(keysOf(object), func(key string) bool {
		if among == nil {
			return key == "name"
		}
		return !slices.Contains(among, key) || node.IsNull(node.Get(object, key))
	})
	if len(keys) != 1 {
		return ""
	}
	return keys[0]
}

// entryOf is a side that shows the key as well as the value.
func entryOf(object *node.Node, key string) side {
	value := node.Get(object, key)
	return side{node.Map(node.Entry(key, value)), value}
}
