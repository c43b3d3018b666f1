// Package suite reads the Test kind, and compares answers with what its cases expect.
package suite

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Kind is the kind of a test's document.
const Kind = "Test"

// NoBackend stands for the backend of a request that Envoy answered itself.
const NoBackend = "none"

// Test is one document of a test file.
type Test struct {
	Name     string
	Resource *manifest.Resource
	Spec
}

// Spec is the spec of a Test.
type Spec struct {
	Workload  string            `json:"workload" doc:"NAMESPACE/NAME of the proxy to send requests to. Omitted means the one ingress gateway, or else the one proxy."`
	Manifests []string          `json:"manifests" doc:"Files or directories to add to the input for this Test, relative to its file."`
	Files     map[string]string `json:"files" doc:"For a path in the pod or the URL of a Wasm module, the local file that stands in for it, relative to the Test's file."`
	Without   []string          `json:"without" doc:"Names of filters that the lab cannot run, and that the cases may go without."`
	Stubs     []Stub            `json:"stubs" doc:"What upstreams answer. Any other answers 200."`
	Cases     []Case            `json:"cases" doc:"The requests, which are sent in order to one Envoy."`
}

// Stub is the answer of one upstream.
type Stub struct {
	Host     string   `json:"host" doc:"The host of a Service or an endpoint, or the name of a cluster."`
	Response Response `json:"response" doc:"Over gRPC, an auth server or external processor allows with 200 and denies with any other status, and a rate-limit server refuses with 429."`
}

// Response is what a stub sends.
type Response struct {
	Status  int      `json:"status" doc:"Omitted means 200."`
	Headers *Headers `json:"headers" doc:"A list as the value repeats the header."`
	Body    string   `json:"body" doc:"The body."`
	Delay   Duration `json:"delay" doc:"How long to wait first, such as 200ms."`
	Reset   bool     `json:"reset" doc:"Close the connection instead of answering."`
}

// Duration is written as Go's time.ParseDuration reads it.
type Duration struct{ time.Duration }

// UnmarshalText reads a text such as 200ms.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(text))
	return err
}

// Case is one request, and what should come of it.
type Case struct {
	Name    string  `json:"name" doc:"What the case shows."`
	Request Request `json:"request" doc:"The request to send."`
	Stubs   []Stub  `json:"stubs" doc:"Answers that replace the Test's for this case."`
	Expect  Expect  `json:"expect" doc:"What must hold. A Lua error fails the case unless luaError expects it."`
}

// Request is sent over HTTP/1.1, on a connection of its own.
type Request struct {
	URL           string       `json:"url" doc:"Its port is that of the Service, or else of the pod. With https the host is also the server name."`
	Method        string       `json:"method" doc:"Omitted means GET."`
	Headers       *Headers     `json:"headers" doc:"A list as the value repeats the header."`
	Body          string       `json:"body" doc:"The body."`
	Raw           string       `json:"raw" doc:"Bytes to send as they are, in place of a well-formed request. The url then only picks the port."`
	JWT           *JWT         `json:"jwt" doc:"A token, signed with a key that every JWT provider in the lab trusts."`
	JWTs          []JWT        `json:"jwts" doc:"Several tokens, each in its header."`
	From          netip.Addr   `json:"from" doc:"The client's address. Omitted means 203.0.113.1."`
	Principal     string       `json:"principal" doc:"Present a client certificate for this identity, such as cluster.local/ns/shop/sa/cart. To a sidecar or a waypoint this is Istio's mTLS."`
	Outbound      bool         `json:"outbound" doc:"Send the request from a sidecar's application, and not to it."`
	ProxyProtocol bool         `json:"proxyProtocol" doc:"Start with a PROXY protocol header, as a load balancer would."`
	ProxyHeader   *ProxyHeader `json:"proxyHeader" doc:"Like proxyProtocol, with addresses of the header's own."`
}

// ProxyHeader is what a PROXY protocol header claims.
type ProxyHeader struct {
	Source      netip.AddrPort `json:"source" doc:"The client, such as 198.51.100.7:51000. Omitted means that of the connection."`
	Destination netip.AddrPort `json:"destination" doc:"What the client connected to, such as 192.0.2.1:443. Omitted means the pod and its port."`
}

// Tokens returns jwt and jwts together.
func (r *Request) Tokens() []JWT {
	if r.JWT == nil {
		return r.JWTs
	}
	return append([]JWT{*r.JWT}, r.JWTs...)
}

// JWT is a token to send.
type JWT struct {
	Claims *node.Node `json:"claims" doc:"The payload, such as iss, sub, aud and exp."`
	Header string     `json:"header" doc:"The header that holds the bare token. Omitted means authorization, after the word Bearer."`
	Prefix string     `json:"prefix" doc:"What comes before the token in that header, such as session= in a cookie."`
	Query  string     `json:"query" doc:"The query parameter that holds the token, in place of a header."`
	Forged bool       `json:"forged" doc:"Sign with a key that no provider trusts."`
}

// Expect holds what a case checks. What it omits is not checked.
type Expect struct {
	Status                int      `json:"status" doc:"The response's status."`
	Closed                bool     `json:"closed" doc:"No response comes."`
	Headers               *Headers `json:"headers" doc:"A value means exactly one such line, and a list exactly those lines in that order."`
	PresentHeaders        []string `json:"presentHeaders" doc:"Headers that the response must have, with any value."`
	AbsentHeaders         []string `json:"absentHeaders" doc:"Headers that the response must not have."`
	Body                  *string  `json:"body" doc:"The whole body."`
	BodyContains          string   `json:"bodyContains" doc:"A part of the body."`
	Reason                string   `json:"reason" doc:"The start of Envoy's response code details, such as ext_authz_denied."`
	Backend               string   `json:"backend" doc:"The host or cluster that the request is routed to, or none."`
	BackendPath           string   `json:"backendPath" doc:"The path and query that the backend gets."`
	BackendHeaders        *Headers `json:"backendHeaders" doc:"Like headers, for the request that the backend gets."`
	PresentBackendHeaders []string `json:"presentBackendHeaders" doc:"Headers that the backend must get, with any value."`
	AbsentBackendHeaders  []string `json:"absentBackendHeaders" doc:"Headers that the backend must not get."`
	Called                []string `json:"called" doc:"Hosts or clusters that must get a request, such as an auth server."`
	NotCalled             []string `json:"notCalled" doc:"Hosts or clusters that must get none."`
	AccessLogLines        *int     `json:"accessLogLines" doc:"How many lines the file and stream access loggers write."`
	LuaError              string   `json:"luaError" doc:"A part of the error that a script must raise."`
}

// Empty reports whether the case checks nothing.
func (e Expect) Empty() bool { return reflect.ValueOf(e).IsZero() }

// Load reads each document of a test file.
func Load(path string, data []byte) ([]*Test, error) {
	var set manifest.Set
	if err := set.Load(path, data); err != nil {
		return nil, err
	}
	roots, err := manifest.ParseFile(path, data)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return nil, &manifest.Error{Path: path, Cause: "the file holds no Test"}
	}
	tests := make([]*Test, len(roots))
	for i, root := range roots {
		test := &Test{Name: cmp.Or(node.Text(root, "metadata", "name"), filepath.Base(path))}
		if err := config.DecodeSpec(path, root, Kind, &test.Spec); err != nil {
			return nil, err
		}
		// Each document so far is a Test, and so one resource.
		test.Resource = set.All()[i]
		for i, name := range test.Manifests {
			test.Manifests[i] = beside(path, name)
		}
		for key, name := range test.Files {
			test.Files[key] = beside(path, name)
		}
		tests[i] = test
	}
	return tests, nil
}

func beside(file, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(file), name)
}

// At points at a case, or with -1 at the Test.
func (t *Test) At(index int) fn.Place {
	if index < 0 {
		return fn.At(t.Resource, nil)
	}
	return fn.At(t.Resource, node.Items(t.Resource.Root(), "spec", "cases")[index])
}

// Errorf returns an error with the line of a case, or with -1 of the Test.
func (t *Test) Errorf(index int, format string, args ...any) error {
	return &manifest.Error{Path: t.Resource.Path(), Line: t.At(index).Line, Cause: fmt.Sprintf(format, args...)}
}

// Validate checks the spec alone.
func (s *Spec) Validate() error {
	if len(s.Cases) == 0 {
		return fn.Invalid("cases", "is empty; add a case with a request and what to expect")
	}
	faults := []error{validateStubs("stubs", s.Stubs)}
	for i := range s.Cases {
		c, field := &s.Cases[i], fmt.Sprintf("cases[%d].", i)
		c.Name = cmp.Or(c.Name, cmp.Or(c.Request.Method, "GET")+" "+c.Request.URL)
		if c.Expect.Closed && c.Expect.Status != 0 {
			faults = append(faults, fn.Invalid(field+"expect.closed", "rules out a status; keep one of the two"))
		}
		faults = append(faults, c.Request.validate(field+"request."), validateStubs(field+"stubs", c.Stubs),
			validateHeaders(field+"expect.headers", c.Expect.Headers), validateHeaders(field+"expect.backendHeaders", c.Expect.BackendHeaders))
	}
	return cmp.Or(faults...)
}

func validateStubs(field string, stubs []Stub) error {
	for i, stub := range stubs {
		field := fmt.Sprintf("%s[%d].", field, i)
		switch status := stub.Response.Status; {
		case stub.Host == "":
			return fn.Invalid(field+"host", "is missing")
		case slices.ContainsFunc(stubs[:i], func(other Stub) bool { return other.Host == stub.Host }):
			return fn.Invalid(field+"host", "%s already has a stub", stub.Host)
		case status != 0 && (status < 200 || status > 599):
			return fn.Invalid(field+"response.status", "must be from 200 to 599, not %d", status)
		}
		if err := validateHeaders(field+"response.headers", stub.Response.Headers); err != nil {
			return err
		}
	}
	return nil
}

func (r *Request) validate(field string) error {
	if _, _, err := r.Target(); err != nil {
		return fn.Invalid(field+"url", "%v", err)
	}
	switch {
	case r.Raw != "" && (r.Method != "" || r.Headers != nil || r.Body != "" || len(r.Tokens()) > 0):
		return fn.Invalid(field+"raw", "is the whole request; leave out method, headers, body and jwt")
	case strings.ContainsAny(r.Method, " \r\n"):
		return fn.Invalid(field+"method", "must be one word; use raw for a malformed request")
	case r.From.IsValid() && !r.From.Is4():
		return fn.Invalid(field+"from", "must be an IPv4 address, as the lab's pods have no other")
	}
	faults := []error{r.JWT.validate(field + "jwt."), r.ProxyHeader.validate(field + "proxyHeader.")}
	for i, jwt := range r.JWTs {
		faults = append(faults, jwt.validate(fmt.Sprintf("%sjwts[%d].", field, i)))
	}
	return cmp.Or(append(faults, validateHeaders(field+"headers", r.Headers))...)
}

func (j *JWT) validate(field string) error {
	switch {
	case j == nil:
	case !node.IsMap(j.Claims):
		return fn.Invalid(field+"claims", "must be a map, such as {iss: https://id.example.com, sub: alice}")
	case j.Query != "" && j.Header != "":
		return fn.Invalid(field+"query", "rules out a header; keep one of the two")
	case j.Prefix != "" && j.Header == "", strings.ContainsAny(j.Prefix, "\r\n"):
		return fn.Invalid(field+"prefix", "needs a header, and must be one line")
	case j.Header != "" && !isHeaderName(j.Header):
		return fn.Invalid(field+"header", "%q is no header name", j.Header)
	}
	return nil
}

func (h *ProxyHeader) validate(field string) error {
	switch {
	case h == nil:
	case h.Source.IsValid() && !h.Source.Addr().Is4():
		return fn.Invalid(field+"source", "must be an IPv4 address and a port")
	case h.Destination.IsValid() && !h.Destination.Addr().Is4():
		return fn.Invalid(field+"destination", "must be an IPv4 address and a port")
	}
	return nil
}

// Target splits the URL. The path keeps its bytes, since how Envoy treats an odd one may be the point of a case.
func (r *Request) Target() (origin *url.URL, path string, err error) {
	scheme, rest, _ := strings.Cut(r.URL, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest, path = rest[:end], rest[end:]
	}
	origin, err = url.Parse(scheme + "://" + rest)
	switch {
	case err != nil || scheme != "http" && scheme != "https" || origin.Hostname() == "":
		return nil, "", fmt.Errorf("must be such as http://shop.example.com/cart, not %q", r.URL)
	case strings.ContainsAny(path, " \r\n"):
		return nil, "", errors.New("holds a space or a line break; escape it, or use raw for a malformed request")
	}
	return origin, "/" + strings.TrimPrefix(path, "/"), nil
}
