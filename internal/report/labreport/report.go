// Package labreport is what meshpatch-lab prints with --output json.
// It is in this module so that tests can read it without linking Istio.
package labreport

import "encoding/json"

// Report is the outcome of one command on one input.
type Report struct {
	// Input is the path that --each judged.
	Input string `json:"input,omitempty"`
	// Error says why that input could not be judged.
	Error string `json:"error,omitempty"`
	// Istio is the minor of the generator. Envoy is the version that ran, or "" if none did.
	Istio   string   `json:"istio"`
	Envoy   string   `json:"envoy,omitempty"`
	Proxies []*Proxy `json:"proxies,omitempty"`
	Patches []*Patch `json:"patches,omitempty"`
	Cases   []*Case  `json:"cases,omitempty"`
	// ConfigDiffs holds the generated resources that differ between the two inputs of diff.
	ConfigDiffs []ConfigDiff `json:"configDiffs,omitempty"`
	// Access is set by diff.
	Access *Access `json:"access,omitempty"`
	// StandIns says what the lab assumed or replaced.
	StandIns []string  `json:"standIns,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
}

// Finding is a fault, at its source.
type Finding struct {
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
	// Resource is "Kind namespace/name".
	Resource string `json:"resource,omitempty"`
	Field    string `json:"field,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// Proxy is the Envoy of one workload.
type Proxy struct {
	// Name is "namespace/name", and Kind is gateway, sidecar or waypoint.
	Name   string  `json:"name"`
	Kind   string  `json:"kind"`
	Chains []Chain `json:"chains,omitempty"`
	// Loaded is true if Envoy ran and accepted the config.
	Loaded     bool     `json:"loaded"`
	Rejections []string `json:"rejections,omitempty"`
	// Config is set with --config-dump.
	Config *Config `json:"config,omitempty"`
}

// Chain is one filter chain of a listener, with its filters in the order that a request passes them.
type Chain struct {
	Listener        string   `json:"listener"`
	Name            string   `json:"name,omitempty"`
	ListenerFilters []string `json:"listenerFilters,omitempty"`
	NetworkFilters  []string `json:"networkFilters,omitempty"`
	HTTPFilters     []string `json:"httpFilters,omitempty"`
}

// Config is what istiod would send, in the JSON form of Envoy's API, with its snake_case field names.
type Config struct {
	Listeners  []json.RawMessage `json:"listeners"`
	Routes     []json.RawMessage `json:"routes"`
	Clusters   []json.RawMessage `json:"clusters"`
	Extensions []json.RawMessage `json:"extensions"`
}

// Patch is one item of an EnvoyFilter's configPatches.
type Patch struct {
	// EnvoyFilter is "namespace/name".
	EnvoyFilter string `json:"envoyFilter"`
	Index       int    `json:"index"`
	ApplyTo     string `json:"applyTo"`
	Operation   string `json:"operation"`
	File        string `json:"file,omitempty"`
	Line        int    `json:"line,omitempty"`
	// Reaches lists the proxies that istiod gives the patch to.
	Reaches []string `json:"reaches"`
	// Changes is empty if each proxy's config is the same without the patch.
	Changes []Change `json:"changes"`
	// Rejection is Envoy's reason, if this patch is what makes it reject a config.
	Rejection string `json:"rejection,omitempty"`
}

// Change is a difference in one generated resource.
type Change struct {
	Proxy string `json:"proxy"`
	// Type is listener, routes, cluster or extension, and Action is added, removed or changed.
	Type   string `json:"type"`
	Name   string `json:"name"`
	Action string `json:"action"`
	// Parts names the filter chains, virtual hosts or routes that differ.
	Parts []string `json:"parts,omitempty"`
}

// ConfigDiff is a Change with its unified diff.
type ConfigDiff struct {
	Change
	Diff string `json:"diff"`
}

// Case is one request and what came of it.
type Case struct {
	Test  string `json:"test,omitempty"`
	Name  string `json:"name"`
	Proxy string `json:"proxy"`
	// Failures is empty if the case passed or, under diff, if both answers are the same.
	Failures []string `json:"failures,omitempty"`
	// Answer is nil if no request could be sent. Before is the answer on the first input of diff.
	Answer *Answer `json:"answer,omitempty"`
	Before *Answer `json:"before,omitempty"`
}

// Headers maps a lower-case name to the value of each of its lines, in order.
type Headers map[string][]string

// Answer is what the client, the stubs and Envoy's logs saw of one request.
type Answer struct {
	// Status is 0 if no response came, and Closed then says what happened instead.
	Status  int     `json:"status"`
	Closed  string  `json:"closed,omitempty"`
	Headers Headers `json:"headers,omitempty"`
	Body    string  `json:"body,omitempty"`
	// Reason is Envoy's response code details, such as via_upstream or route_not_found.
	Reason string `json:"reason,omitempty"`
	Route  string `json:"route,omitempty"`
	// Backend is the call that the router made, if any. Calls holds the others, such as to an auth server.
	Backend   *Call    `json:"backend,omitempty"`
	Calls     []Call   `json:"calls,omitempty"`
	LuaErrors []string `json:"luaErrors,omitempty"`
	// AccessLog holds the lines that the config's own file and stream loggers wrote.
	AccessLog []string `json:"accessLog,omitempty"`
}

// Call is a request that a stub got.
type Call struct {
	Host    string  `json:"host"`
	Cluster string  `json:"cluster"`
	Method  string  `json:"method"`
	Path    string  `json:"path"`
	Headers Headers `json:"headers,omitempty"`
	Body    string  `json:"body,omitempty"`
	// Mirror is true for a copy that a route would send, and that diff only notes.
	Mirror bool `json:"mirror,omitempty"`
	// Descriptors holds those of a rate-limit call, each as "key=value,key=value".
	Descriptors []string `json:"descriptors,omitempty"`
}
