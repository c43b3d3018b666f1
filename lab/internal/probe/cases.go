package probe

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/suite"
)

// find returns a request through the entrance that meets the goal, or nil.
func (e *entrance) find(goal *condition, pinned request) (found request, proven bool) {
	goal = all(goal, e.reaches, present(authority)).givenAll(pinned)
	found, proven = solve(goal, e.defaults)
	if found == nil {
		return nil, proven
	}
	// A client names the port in its Host header, unless it is the usual one.
	if natural := found.with(request{authority: e.origin(found)}); pinned[authority] == "" && e.connectsTo(found) == found[authority] && goal.holds(natural) {
		found = natural
	}
	return found.with(pinned), true
}

func (d door) connectsTo(r request) string {
	if d.scheme == "https" {
		return withoutPort(r[authority]) // It is the server name too.
	}
	return cmp.Or(d.address, withoutPort(r[authority]))
}

func (d door) origin(r request) string {
	port := cmp.Or(r[podPort], strconv.Itoa(d.port))
	if port == map[string]string{"http": "80", "https": "443"}[d.scheme] {
		return d.connectsTo(r)
	}
	return d.connectsTo(r) + ":" + port
}

// caseOf writes a request as a case of a Test. Its name says all that is particular to it. The backends are those that it may reach.
func (d door) caseOf(r request, servers, backends []string) suite.Case {
	c := suite.Case{Request: suite.Request{Outbound: d.outbound, Body: r[body], ProxyProtocol: r[proxyHeader] != ""}}
	headers, query := node.Map(), url.Values{}
	var notes []string
	if r[authority] != d.origin(r) {
		node.Set(headers, "host", node.String(r[authority]))
		notes = append(notes, "host: "+r[authority])
	}
	for _, a := range slices.Sorted(maps.Keys(r)) {
		name, isParameter := strings.CutPrefix(string(a), queryPrefix)
		switch {
		case r[a] == "":
		case isParameter:
			query.Set(name, r[a])
		case a == drawHeader:
			node.Set(headers, string(a), node.String(r[a]))
			notes = append(notes, "weight draw "+r[a]+" of 1000")
		case a.isHeader() && (r[token] == "" || string(a) != tokenHeader(r)):
			node.Set(headers, string(a), node.String(r[a]))
			notes = append(notes, string(a)+": "+r[a])
		}
	}
	c.Request.URL = d.scheme + "://" + d.origin(r) + r.get(path)
	if len(query) > 0 {
		c.Request.URL += "?" + strings.ReplaceAll(query.Encode(), "%2F", "/")
	}
	if len(headers.Content) > 0 {
		c.Request.Headers = headers
	}
	if r.get(method) != usual[method] {
		c.Request.Method = r[method]
	}
	notes = slices.Concat(notes, addToken(&c.Request, r), addPeer(&c.Request, r), addStubs(&c, r, servers, backends))
	c.Name = r.get(method) + " " + c.Request.URL
	if notes != nil {
		c.Name += " (" + strings.Join(notes, "; ") + ")"
	}
	return c
}

func tokenHeader(r request) string {
	name, _, _ := strings.Cut(cmp.Or(r[tokenPlace], "authorization"), " ")
	return name
}

func addToken(to *suite.Request, r request) (notes []string) {
	if r[token] == "" {
		return nil
	}
	to.JWT = &suite.JWT{Claims: node.Map(), Forged: r[token] == forged}
	var claims []string
	for _, a := range slices.Sorted(maps.Keys(r)) {
		name, isClaim := strings.CutPrefix(string(a), claimPrefix)
		if !isClaim || r[a] == "" {
			continue
		}
		keys, value := strings.Split(name, separator), node.String(r[a])
		if items, isList := itemsOf(r[a]); isList {
			value = node.Strings(items...)
		}
		if parent, err := node.EnsureMap(to.JWT.Claims, keys[:len(keys)-1]...); err == nil {
			node.Set(parent, keys[len(keys)-1], value)
			claims = append(claims, strings.Join(keys, ".")+"="+cmp.Or(value.Value, node.JSON(value)))
		}
	}
	if r[token] == expired {
		node.Set(to.JWT.Claims, "exp", node.Int(1))
	}
	note := strings.TrimPrefix(r[token]+" token", valid+" ")
	if name, isParameter := strings.CutPrefix(r[tokenPlace], "?"); isParameter {
		to.JWT.Query = name
		note += " in ?" + name
	} else if r[tokenPlace] != "" {
		to.JWT.Header, to.JWT.Prefix, _ = strings.Cut(r[tokenPlace], " ")
		note += " in " + strings.TrimSpace(strings.Replace(strings.TrimSuffix(r[tokenPlace], "="), "cookie ", "cookie/", 1))
	}
	return []string{strings.Join(append([]string{note}, claims...), " ")}
}

func addPeer(to *suite.Request, r request) (notes []string) {
	if r[principal] != "" {
		to.Principal = strings.TrimPrefix(r[principal], spiffe)
		notes = append(notes, "as "+to.Principal)
	}
	if r.get(from) != usual[from] {
		to.From, _ = netip.ParseAddr(r[from]) // fit has parsed it.
		notes = append(notes, "from "+r[from])
	}
	if to.Body != "" {
		notes = append(notes, fmt.Sprintf("a body of %d bytes", len(to.Body)))
	}
	if to.ProxyProtocol {
		notes = append(notes, addProxyHeader(to, r))
	}
	if to.Outbound {
		notes = append(notes, "outbound")
	}
	return notes
}

func addProxyHeader(to *suite.Request, r request) (note string) {
	var claimed suite.ProxyHeader
	note = "PROXY header"
	if source, err := netip.ParseAddrPort(r[claimedFrom] + ":40000"); err == nil {
		claimed.Source, note = source, note+" from "+r[claimedFrom]
	}
	if destination, err := netip.ParseAddrPort("192.0.2.1:" + r[claimedPort]); err == nil {
		claimed.Destination, note = destination, note+" for port "+r[claimedPort]
	}
	if claimed != (suite.ProxyHeader{}) {
		to.ProxyProtocol, to.ProxyHeader = false, &claimed
	}
	return note
}

// Short gives the host of a cluster that istiod named, or else the cluster's name.
func Short(cluster string) string {
	if parts := strings.Split(cluster, "|"); len(parts) == 4 && parts[3] != "" {
		return strings.TrimSuffix(parts[3], ".svc.cluster.local")
	}
	return cluster
}

// addStubs has each server send back the headers of stubHeaders, where an item is a name or "NAME=VALUE".
func addStubs(c *suite.Case, r request, servers, backends []string) (notes []string) {
	var names []string
	if r[stubHeaders] != "" {
		names, _ = itemsOf(r[stubHeaders])
		notes = append(notes, "upstreams send "+strings.Join(names, ", "))
	}
	add := func(cluster, sender string, response suite.Response) {
		for _, item := range names {
			name, value, _ := strings.Cut(item, "=")
			response.Headers = cmp.Or(response.Headers, node.Map())
			node.Set(response.Headers, name, node.String(cmp.Or(value, "from-"+sender)))
		}
		isTaken := slices.ContainsFunc(c.Stubs, func(s suite.Stub) bool { return s.Host == cluster })
		if response != (suite.Response{}) && cluster != "" && !isTaken {
			c.Stubs = append(c.Stubs, suite.Stub{Host: cluster, Response: response})
		}
	}
	for _, cluster := range servers {
		state := r[serverPrefix+attribute(cluster)]
		add(cluster, "auth", map[string]suite.Response{
			denies:    {Status: http.StatusForbidden},
			redirects: {Status: http.StatusFound, Headers: node.Map(node.Entry("location", node.String("/login")))},
			fails:     {Reset: true},
		}[state])
		if state != "" {
			notes = addSome(notes, Short(cluster)+" "+state)
		}
	}
	status, _ := strconv.Atoi(r[backendStatus])
	for _, cluster := range backends {
		add(cluster, "backend", suite.Response{Status: status})
	}
	if status != 0 {
		notes = append(notes, "the backend answers "+r[backendStatus])
	}
	return notes
}
