package proxymodel

import (
	"fmt"
	"math/rand/v2"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	networking "istio.io/api/networking/v1alpha3"
)

// generations holds the minors on both sides of every change in the lookup rules.
var generations = []int{9, 11, 12, 14, 15, 18, 19, 20, 21, 26, 27, 31}

// Case is a stream of EnvoyFilters that works on one Istio minor, and the minors to carry it to.
type Case struct {
	Seed        uint64
	Stream      string
	From        int
	First, Last int
	// Inferable means that the stream has one meaning on every minor that accepts it.
	Inferable bool
}

type generator struct {
	*rand.Rand
	minor    int
	spelling protojson.MarshalOptions
	objects  []EnvoyFilter
	// intricate cases add what a rewrite may have to refuse.
	intricate bool
	scripts   int
	filters   []filterName
	ambiguous bool
}

type filterName struct{ instance, canonical string }

// Generate makes the case of a seed: a chain of Lua and ext_authz filters with entries at every level.
func Generate(seed uint64) Case {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))} //nolint:gosec // Cases must be repeatable.
	g.minor, g.spelling.UseProtoNames, g.intricate = pick(g, generations...), !g.oneIn(4), g.oneIn(2)
	selector := &networking.WorkloadSelector{Labels: Gateways[0].Labels}
	g.objects = []EnvoyFilter{
		{"first", Gateways[0].Namespace, &networking.EnvoyFilter{WorkloadSelector: selector}},
		{"second", Gateways[0].Namespace, &networking.EnvoyFilter{WorkloadSelector: selector}},
		{"mesh-wide", rootNamespace, &networking.EnvoyFilter{}},
	}
	for index := range 1 + g.IntN(3) {
		g.addLua(index)
	}
	for index := range pick(g, 0, 0, 1, 1, g.rarely(2, 1)) {
		g.addAuthz(index)
	}
	for range 1 + g.IntN(4) {
		g.addEntries()
	}
	c := Case{Seed: seed, From: g.minor, First: g.target(), Inferable: !g.ambiguous}
	c.Last = c.First
	if other := pick(g, generations...); g.oneIn(3) {
		c.First, c.Last = min(c.First, other), max(c.First, other)
	}
	g.setPriorities(c)
	c.Stream = writeEnvoyFilters(g.objects)
	return c
}

// setPriorities comes last, so that the rest of a seed's case does not depend on it.
func (g *generator) setPriorities(c Case) {
	if c.From < priorities || g.oneIn(2) {
		return
	}
	for _, object := range g.objects {
		object.Spec.Priority = pick[int32](g, -10, 0, 0, 10)
	}
}

// target favours minors that read per-route keys differently from the source.
func (g *generator) target() int {
	switch {
	case g.oneIn(5):
		return pick(g, generations...)
	case g.minor < instanceKeys, g.minor < onlyInstanceKeys && g.oneIn(2):
		return pick(g, 15, 21, 26, 31)
	}
	return pick(g, 11, 12, 14, 14)
}

func pick[Value any](g *generator, choices ...Value) Value { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// intricacy is true now and then, and only in an intricate case.
func (g *generator) intricacy() bool { return g.intricate && g.oneIn(5) }

func (g *generator) rarely(rare, usual int) int {
	if g.intricacy() {
		return rare
	}
	return usual
}

func (g *generator) add(object int, to networking.EnvoyFilter_ApplyTo, match *networking.EnvoyFilter_EnvoyConfigObjectMatch,
	operation networking.EnvoyFilter_Patch_Operation, value proto.Message,
) {
	match.Context = networking.EnvoyFilter_GATEWAY
	spec := g.objects[object].Spec
	spec.ConfigPatches = append(spec.ConfigPatches,
		&patch{ApplyTo: to, Match: match, Patch: &networking.EnvoyFilter_Patch{Operation: operation, Value: structOf(must(g.spelling.Marshal(value)))}})
}

func structOf(text []byte) *structpb.Struct {
	value := &structpb.Struct{}
	return must(value, protojson.Unmarshal(text, value))
}

// script makes a script that leaves its own number on what it handles. All use the same global names.
func (g *generator) script() string {
	g.scripts++
	const (
		request  = "function envoy_on_request(handle)\n  mark(handle)\nend\n"
		response = "function envoy_on_response(handle)\n  mark(handle)\nend\n"
		denial   = "function envoy_on_request(handle)\n  handle:respond({[\":status\"] = \"403\"}, id)\n  mark(handle)\nend\n"
		longText = "id = id .. ([[\n  kept\nas it is]]):gsub(\"\\n\", \"/\")\n"
		reader   = "function envoy_on_request(handle)\n  handle:logInfo(id .. (handle:metadata():get(\"tier\") or \"\"))\nend\n"
	)
	body := pick(g, request, request, request+response, response, denial, longText+request, request+"return -- no line break")
	// Before that minor Envoy itself hides metadata on redirects, whatever a rewrite does.
	if g.minor >= metadataOnRedirects && g.intricacy() {
		body = reader
	}
	return fmt.Sprintf("id = \"script %d\"\nfunction mark(handle) handle:headers():add(\"ran\", id) end\n%s", g.scripts, body)
}
