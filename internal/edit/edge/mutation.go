package edge

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const (
	mutationFilter = "envoy.extensions.filters.http.header_mutation.v3.HeaderMutation"
	earlyMutation  = "envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation"
	earlyMutations = "early_header_mutation_extensions"
)

// MutateResponses is a patch that puts Envoy's header mutation filter first, where it has the last word on a response.
// Envoy's own replies pass it too, whichever filter made them. It needs istio.HeaderMutationFilter.
func MutateResponses(name string, changes []header.Change) *node.Node {
	return patch(httpFilter, insertBefore, "", extension(name, envoy.Typed(mutationFilter,
		node.Entry("mutations", node.Map(node.Entry("response_mutations", mutations(changes)))))))
}

// MutateEarly is a patch that edits each request before Envoy picks its route or runs any filter. It needs istio.EarlyHeaderMutation.
func MutateEarly(name string, changes []header.Change) *node.Node {
	return mergeIntoManager(earlyMutations, node.List(extension(name, envoy.Typed(earlyMutation, node.Entry("mutations", mutations(changes))))))
}

func extension(name string, config *node.Node) *node.Node {
	return node.Map(node.Entry("name", node.String(name)), node.Entry("typed_config", config))
}

var appendActions = map[header.Action]string{
	header.Set: "OVERWRITE_IF_EXISTS_OR_ADD", header.SetIfAbsent: "ADD_IF_ABSENT", header.Add: "APPEND_IF_EXISTS_OR_ADD",
}

func mutations(changes []header.Change) *node.Node {
	return node.List(lists.Map(changes, mutation)...)
}

func mutation(change header.Change) *node.Node {
	name := node.String(strings.ToLower(change.Name))
	if change.Action == header.Remove {
		return node.Map(node.Entry("remove", name))
	}
	return node.Map(node.Entry("append", node.Map(
		node.Entry("header", node.Map(node.Entry("key", name), node.Entry("value", node.String(header.Escape(change.Value))))),
		node.Entry("append_action", node.String(appendActions[change.Action])),
	)))
}
