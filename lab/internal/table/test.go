package table

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// Tests returns a document of kind Test for each proxy, with a case for each row that expects the new answer.
func Tests(rows []*Row) ([]byte, error) {
	type proxy struct{ cluster, name string }
	var proxies []proxy
	cases := map[proxy]*node.Node{}
	for _, row := range rows {
		e := row.Entries[0]
		if e.Written || e.Assumed || e.After.Closed == NoProxy {
			continue
		}
		p := proxy{e.Cluster, e.Proxy}
		if cases[p] == nil {
			proxies, cases[p] = append(proxies, p), node.List()
		}
		node.Append(cases[p], node.Map(
			node.Entry("name", node.String(string(row.Kind)+": "+e.Case.Name)), node.Entry("request", requestNode(e.Case.Request)),
			node.Entry("stubs", stubsNode(e.Case.Stubs)), node.Entry("expect", e.expectation()),
		))
	}
	var documents []string
	for _, p := range proxies {
		name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(p.cluster+"-"+p.name), "-"), "-")
		text, err := yaml.JSONToYAML(json.RawMessage(node.JSON(node.Map(
			node.Entry("apiVersion", node.String(config.APIVersion)), node.Entry("kind", node.String(suite.Kind)),
			node.Entry("metadata", node.Map(node.Entry("name", node.String(name)))),
			node.Entry("spec", node.Map(node.Entry("workload", node.String(p.name)), node.Entry("cases", cases[p]))),
		))))
		if err != nil {
			return nil, err
		}
		documents = append(documents, string(text))
	}
	return []byte(strings.Join(documents, "---\n")), nil
}

// text, flag and filled give nil, which node.Map leaves out, for what is not set.
func text(value string) *node.Node {
	if value == "" {
		return nil
	}
	return node.String(value)
}

func flag(on bool) *node.Node {
	if !on {
		return nil
	}
	return node.Bool(true)
}

func filled(n *node.Node) *node.Node {
	if n == nil || len(n.Content) == 0 {
		return nil
	}
	return n
}

func status(code int) *node.Node {
	if code == 0 {
		return nil
	}
	return node.Int(code)
}

func address(a netip.AddrPort) *node.Node {
	if !a.IsValid() {
		return nil
	}
	return node.String(a.String())
}

func requestNode(r suite.Request) *node.Node {
	var token, from, claimed *node.Node
	if h := r.ProxyHeader; h != nil {
		claimed = node.Map(node.Entry("source", address(h.Source)), node.Entry("destination", address(h.Destination)))
	}
	if t := r.JWT; t != nil {
		token = node.Map(node.Entry("claims", t.Claims), node.Entry("header", text(t.Header)), node.Entry("prefix", text(t.Prefix)),
			node.Entry("query", text(t.Query)), node.Entry("forged", flag(t.Forged)))
	}
	if r.From.IsValid() {
		from = node.String(r.From.String())
	}
	return node.Map(
		node.Entry("url", text(r.URL)), node.Entry("method", text(r.Method)), node.Entry("headers", filled(r.Headers)),
		node.Entry("body", text(r.Body)), node.Entry("jwt", token), node.Entry("from", from), node.Entry("principal", text(r.Principal)),
		node.Entry("outbound", flag(r.Outbound)), node.Entry("proxyProtocol", flag(r.ProxyProtocol)), node.Entry("proxyHeader", claimed),
	)
}

func stubsNode(stubs []suite.Stub) *node.Node {
	list := node.List()
	for _, s := range stubs {
		node.Append(list, node.Map(node.Entry("host", text(s.Host)), node.Entry("response", node.Map(
			node.Entry("status", status(s.Response.Status)), node.Entry("headers", filled(s.Response.Headers)), node.Entry("reset", flag(s.Response.Reset)),
		))))
	}
	return filled(list)
}

// expectation holds the status, the backend, and each thing that has changed and that a Test can state.
func (e *Entry) expectation() *node.Node {
	a := e.After
	if a.Status == 0 {
		return node.Map(node.Entry("closed", node.Bool(true)))
	}
	expect := node.Map(node.Entry("status", node.Int(a.Status)))
	switch {
	case a.Backend == nil:
		node.Set(expect, "backend", node.String(suite.NoBackend))
	case !e.ByChance:
		node.Set(expect, "backend", node.String(a.Backend.Cluster))
		node.Set(expect, "backendPath", node.String(a.Backend.Path))
	}
	if e.Case.Request.JWT != nil && e.Case.Request.JWT.Query != "" {
		node.Delete(expect, "backendPath") // It may hold the token.
	}
	add := func(field string, value *node.Node) {
		node.Set(expect, field, cmp.Or(node.Get(expect, field), node.List()))
		node.Append(node.Get(expect, field), value)
	}
	for _, c := range e.Changes {
		headers, fields := a.Headers, [3]string{"headers", "presentHeaders", "absentHeaders"}
		if c.Header == "" {
			continue
		}
		if c.ToBackend {
			headers, fields = a.Backend.Headers, [3]string{"backendHeaders", "presentBackendHeaders", "absentBackendHeaders"}
		}
		switch values := headers[c.Header]; {
		case c.ToServer || e.ByChance:
		case values == nil:
			add(fields[2], node.String(c.Header))
		case slices.ContainsFunc(values, suite.VariesByRun):
			add(fields[1], node.String(c.Header))
		default:
			if exact, err := node.EnsureMap(expect, fields[0]); err == nil {
				node.Set(exact, c.Header, node.Strings(values...))
			}
		}
	}
	for _, call := range a.Calls {
		if !call.Mirror && !slices.ContainsFunc(e.Before.Calls, func(other labreport.Call) bool { return other.Cluster == call.Cluster }) {
			add("called", node.String(call.Cluster))
		}
	}
	return expect
}
