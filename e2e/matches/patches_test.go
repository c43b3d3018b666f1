package matches

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/report/labreport"
)

// draft is a patch in an EnvoyFilter of its own.
type draft struct {
	pods
	applyTo, context string
	// match has the clauses by their path, with the value as text.
	match [][2]string
}

type listener struct {
	Name    string
	Address struct {
		Socket struct {
			Port int `json:"port_value"`
		} `json:"socket_address"`
	}
	Chains []struct {
		Name  string
		Match struct {
			Port      int      `json:"destination_port"`
			Names     []string `json:"server_names"`
			Transport string   `json:"transport_protocol"`
		} `json:"filter_chain_match"`
		Filters []struct {
			Config struct {
				Routes  *routeTable             `json:"route_config"`
				Filters []struct{ Name string } `json:"http_filters"`
			} `json:"typed_config"`
		}
	} `json:"filter_chains"`
}

type routeTable struct {
	Name  string
	Hosts []struct {
		Name    string
		Domains []string
		Routes  []struct{ Name string }
	} `json:"virtual_hosts"`
}

func decode[T any](t *testing.T, raw []json.RawMessage) []T {
	all := make([]T, len(raw))
	for i := range raw {
		if err := json.Unmarshal(raw[i], &all[i]); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

const (
	manager    = "envoy.filters.network.http_connection_manager"
	filterPath = "listener.filterChain.filter.name"
)

func contextOf(proxy *labreport.Proxy, inbound bool) string {
	switch {
	case proxy.Kind == "gateway":
		return "GATEWAY"
	case inbound || proxy.Kind == "waypoint":
		return "SIDECAR_INBOUND"
	}
	return "SIDECAR_OUTBOUND"
}

// realDrafts aims patches at what Istio generated for a proxy, so that no name comes from the model under test.
func (w *world) realDrafts(t *testing.T, target pods, proxy *labreport.Proxy) map[string][]draft {
	drafts := map[string][]draft{}
	add := func(applyTo, context string, clauses ...string) {
		d := draft{pods: target, applyTo: applyTo, context: context}
		for i := 0; i < len(clauses); i += 2 {
			if value := clauses[i+1]; value != "" && value != "0" && (w.IntN(2) == 0 || strings.Contains(clauses[i], ".filter.")) {
				d.match = append(d.match, [2]string{clauses[i], value})
			}
		}
		drafts[applyTo+context] = append(drafts[applyTo+context], d)
	}
	addRoutes := func(table routeTable, context string) {
		for _, host := range table.Hosts {
			port := host.Name[strings.LastIndexAny(host.Name, ":|")+1:]
			if _, err := strconv.Atoi(port); err != nil {
				continue
			}
			outer := []string{"routeConfiguration.name", table.Name, "routeConfiguration.portNumber", port}
			if context == "GATEWAY" && w.IntN(4) == 0 {
				outer = []string{"routeConfiguration.gateway", "istio-system/main", "routeConfiguration.portName", pick(w, "http", "secure")}
			}
			add("ROUTE_CONFIGURATION", context, outer...)
			outer = append(outer, pick(w, []string{"routeConfiguration.vhost.name", host.Name}, []string{"routeConfiguration.vhost.name", host.Name}, []string{"routeConfiguration.vhost.domainName", host.Domains[0]})...)
			add("VIRTUAL_HOST", context, outer...)
			for _, route := range host.Routes {
				add("HTTP_ROUTE", context, append(outer, "routeConfiguration.vhost.route.name", route.Name, "routeConfiguration.vhost.route.action", pick(w, "", "ROUTE", "REDIRECT"))...)
			}
		}
	}
	for _, l := range decode[listener](t, proxy.Config.Listeners) {
		context := contextOf(proxy, l.Name == "virtualInbound")
		add("LISTENER", context, "listener.name", l.Name, "listener.portNumber", strconv.Itoa(l.Address.Socket.Port))
		for _, chain := range l.Chains {
			port := l.Address.Socket.Port
			if l.Name == "virtualInbound" {
				port = chain.Match.Port
			}
			clauses := []string{"listener.portNumber", strconv.Itoa(port), "listener.filterChain.sni", strings.Join(chain.Match.Names[:min(1, len(chain.Match.Names))], "")}
			add("FILTER_CHAIN", context, append(clauses, "listener.filterChain.destinationPort", strconv.Itoa(chain.Match.Port), "listener.filterChain.transportProtocol", chain.Match.Transport)...)
			add("NETWORK_FILTER", context, append(clauses, filterPath, pick(w, manager, "envoy.filters.network.tcp_proxy"))...)
			add("HTTP_FILTER", context, append(clauses, filterPath, manager, "listener.filterChain.filter.subFilter.name",
				"envoy.filters.http."+pick(w, "router", "router", "router", "cors", "rbac", "jwt_authn"))...)
			for _, filter := range chain.Filters {
				if filter.Config.Routes != nil {
					addRoutes(*filter.Config.Routes, context)
				}
			}
		}
	}
	for _, table := range decode[routeTable](t, proxy.Config.Routes) {
		addRoutes(table, contextOf(proxy, false))
	}
	for _, cluster := range decode[struct{ Name string }](t, proxy.Config.Clusters) {
		if parts := strings.Split(cluster.Name, "|"); len(parts) == 4 {
			context := contextOf(proxy, parts[0] != "outbound")
			add("CLUSTER", context, pick(w, []string{"cluster.name", cluster.Name}, []string{"cluster.service", parts[3], "cluster.portNumber", parts[1], "cluster.subset", parts[2]})...)
		}
	}
	return drafts
}

func (w *world) misspell(text string) string {
	i := w.IntN(len(text))
	return pick(w, text[:i]+text[i+1:], text+"s", text[:i]+"x"+text[i:])
}

// mistake makes one of the mistakes that people make. The patch may still match something.
func (w *world) mistake(d draft) draft {
	d.match = append([][2]string(nil), d.match...)
	switch n := w.IntN(10); {
	case n == 0:
		d.context = pick(w, "GATEWAY", "SIDECAR_INBOUND", "SIDECAR_OUTBOUND", "ANY")
	case n == 1:
		other := pick(w, w.pods...)
		d.namespace, d.attachment = pick(w, other.namespace, d.namespace, "istio-system"), pick(w, other.attachment, d.attachment)
	case n == 2 || len(d.match) == 0:
		d.attachment = pick(w, strings.Replace(d.attachment, "}}", ", namespace: "+d.namespace+"}}", 1), strings.Replace(d.attachment, d.name+"}", w.misspell(d.name)+"}", 1),
			strings.Replace(d.attachment, "}}", ", version: v2}}", 1), "")
	default:
		clause := &d.match[w.IntN(len(d.match))]
		host, port := pick(w, w.hosts...), strconv.Itoa(pick(w, w.ports...))
		switch path := clause[0]; {
		case strings.HasSuffix(path, "Port") || strings.HasSuffix(path, "Number"):
			clause[1] = port
		case strings.HasSuffix(path, "vhost.name"):
			name, own, _ := strings.Cut(clause[1], ":")
			clause[1] = pick(w, name, name+":"+port, host+":"+own, w.misspell(clause[1]))
		case strings.HasSuffix(path, "sni") || strings.HasSuffix(path, "service") || strings.HasSuffix(path, "domainName"):
			clause[1] = pick(w, host, w.misspell(clause[1]))
		case strings.HasSuffix(path, "route.name"):
			clause[1] = pick(w, "default", "storefront", "api", strings.TrimSuffix(clause[1], ".v2"), w.misspell(clause[1]))
		case path == "cluster.name":
			parts := strings.Split(clause[1], "|")
			clause[1] = pick(w, strings.Join([]string{parts[0], port, parts[2], parts[3]}, "|"), strings.Join(append(parts[:3:3], host), "|"), w.misspell(clause[1]))
		case strings.HasSuffix(path, "action") || strings.HasSuffix(path, "Protocol") || path == filterPath:
		default:
			clause[1] = w.misspell(clause[1])
		}
	}
	return d
}

// yaml gives each patch a change that no other makes, so that none hides another.
func (d draft) yaml(name string) string {
	match := map[string]any{"context": d.context}
	for _, clause := range d.match {
		parent, path := match, strings.Split(clause[0], ".")
		for _, key := range path[:len(path)-1] {
			if parent[key] == nil {
				parent[key] = map[string]any{}
			}
			parent = parent[key].(map[string]any)
		}
		key := path[len(path)-1]
		parent[key] = clause[1]
		if number, err := strconv.Atoi(clause[1]); err == nil && (key == "portNumber" || key == "destinationPort") {
			parent[key] = number
		}
	}
	change := "MERGE, value: {metadata: {filter_metadata: {NAME: {a: b}}}}"
	switch d.applyTo {
	case "NETWORK_FILTER":
		change = "INSERT_BEFORE, value: {name: NAME, typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.network.rbac.v3.RBAC, stat_prefix: NAME}}"
	case "HTTP_FILTER":
		change = "INSERT_BEFORE, value: {name: NAME, typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC}}"
	case "ROUTE_CONFIGURATION", "VIRTUAL_HOST", "HTTP_ROUTE":
		change = "MERGE, value: {response_headers_to_remove: [NAME]}"
	}
	text, _ := json.Marshal(match)
	return fmt.Sprintf("---\napiVersion: networking.istio.io/v1alpha3\nkind: EnvoyFilter\nmetadata: {name: %s, namespace: %s}\nspec:\n  %s\n  configPatches: [{applyTo: %s, match: %s, patch: {operation: %s}}]\n",
		name, d.namespace, d.attachment, d.applyTo, text, strings.ReplaceAll(change, "NAME", name))
}
