package values

import (
	"regexp"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

func same(value, _ *node.Node) *node.Node { return value }

func either(yes, no *node.Node) conversion {
	return func(value, _ *node.Node) *node.Node {
		isTrue, isBool := node.ParseBool(node.Text(value))
		if !isBool {
			return nil
		}
		if isTrue {
			return node.Clone(yes)
		}
		return node.Clone(no)
	}
}

func under(key string, convert conversion) conversion {
	return func(value, parent *node.Node) *node.Node {
		if value = convert(value, parent); value == nil {
			return nil
		}
		return node.Map(node.Entry(key, value))
	}
}

func each(convert conversion) conversion {
	return func(value, parent *node.Node) *node.Node {
		if !node.IsList(value) {
			return nil
		}
		list := node.List()
		for _, item := range value.Content {
			if item = convert(item, parent); item == nil {
				return nil
			}
			node.Append(list, item)
		}
		return list
	}
}

// literalName refuses a wildcard, which the old and the new field read differently.
func literalName(value, _ *node.Node) *node.Node {
	if strings.Contains(value.Value, "*") {
		return nil
	}
	return node.Map(node.Entry("exact", value))
}

// safeRegex refuses what RE2 lacks of ECMAScript, such as lookahead.
func safeRegex(value, _ *node.Node) *node.Node {
	if _, err := regexp.Compile(value.Value); err != nil || !node.IsString(value) {
		return nil
	}
	return regexMatcher(value)
}

func regexMatcher(pattern *node.Node) *node.Node {
	return node.Map(node.Entry("google_re2", node.Map()), node.Entry("regex", pattern))
}

func queryValue(value, parent *node.Node) *node.Node {
	matcher := under("exact", same)(value, parent)
	if envoy.IsTrue(parent, "regex") {
		matcher = under("safe_regex", safeRegex)(value, parent)
	}
	if matcher == nil || value.Value == "" {
		return nil
	}
	node.Delete(parent, "regex")
	return matcher
}

func loadAssignment(hosts, cluster *node.Node) *node.Node {
	endpoints := each(under("endpoint", under("address", same)))(hosts, cluster)
	if endpoints == nil || node.Text(cluster, "name") == "" {
		return nil
	}
	return node.Map(
		node.Entry("cluster_name", node.String(node.Text(cluster, "name"))),
		node.Entry("endpoints", node.List(node.Map(node.Entry("lb_endpoints", endpoints)))),
	)
}

func tlsSocket(message string) conversion {
	return func(context, _ *node.Node) *node.Node {
		if !node.IsMap(context) {
			return nil
		}
		typed := envoy.Typed(message)
		typed.Content = append(typed.Content, context.Content...)
		return node.Map(node.Entry("name", node.String("envoy.transport_sockets.tls")), node.Entry("typed_config", typed))
	}
}

func wasmRuntime(value, _ *node.Node) *node.Node {
	if !node.IsString(value) {
		return nil
	}
	return node.String(strings.Replace(value.Value, "envoy.wasm.vm.", "envoy.wasm.runtime.", 1))
}
