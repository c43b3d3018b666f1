package xds

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
)

// field is something of an object that a match can ask for.
type field int

const (
	listenerName field = iota
	// listenerPort is the port that the listener binds. chainPort is what portNumber means for a filter chain and its filters:
	// on a virtual listener, the chain's destination port. anyPort is for the listener's own parts, where a virtual listener takes any.
	listenerPort
	chainPort
	anyPort
	listenerFilter
	chainName
	sni
	transportProtocol
	applicationProtocol
	destinationPort
	networkFilter
	tableName
	tablePort
	tablePortName
	tableGateway
	hostName
	hostDomain
	routeName
	routeAction
	clusterName
	clusterService
	clusterSubset
	clusterPort
	fieldCount
)

// object is one filter chain with its listener, one route with its virtual host and route table, or one cluster.
// Its methods return a copy with one more attribute, so a route starts from its virtual host.
type object struct {
	minors     istio.Set
	attributes *attribute
	// workload is nil for an object that many proxies share, and service is then the one that it is for, if any.
	workload *mesh.Workload
	service  *Service
}

type attribute struct {
	next   *attribute
	field  field
	values []string
	// unlisted keeps the values out of messages.
	unlisted bool
	// admits stands for values that the input does not show.
	admits func(string) bool
	// mistake is set if the values are not the object's, but are often taken for them. It says why, and what is meant.
	mistake string
}

func newObject(w *mesh.Workload) object { return object{minors: istio.Always, workload: w} }

func (o object) add(a attribute) object {
	a.next, o.attributes = o.attributes, &a
	return o
}

func (o object) with(f field, values ...string) object {
	return o.add(attribute{field: f, values: values})
}

// also adds values that only some setups have, such as a listener's name under IPv6.
func (o object) also(f field, values ...string) object {
	return o.add(attribute{field: f, values: values, unlisted: true})
}

func (o object) admitting(f field, admits func(string) bool) object {
	return o.add(attribute{field: f, admits: admits})
}

// unknown lets the fields have any value.
func (o object) unknown(fields ...field) object {
	for _, f := range fields {
		o = o.admitting(f, func(string) bool { return true })
	}
	return o
}

func (o object) mistakenFor(f field, why string, values ...string) object {
	return o.add(attribute{field: f, values: values, mistake: why})
}

func (o object) on(minors istio.Set) object {
	o.minors &= minors
	return o
}

// fit is Unknown if the object meets the clauses only by something that the input does not show.
func (o object) fit(clauses []clause) match.Answer {
	all := match.Yes
	for _, c := range clauses {
		best := match.No
		for a := o.attributes; a != nil && best != match.Yes; a = a.next {
			switch {
			case a.field != c.field || a.mistake != "":
			case slices.Contains(a.values, c.value):
				best = match.Yes
			case a.admits != nil && a.admits(c.value):
				best = match.Unknown
			}
		}
		if all = min(all, best); all == match.No {
			break
		}
	}
	return all
}

// mistake says why the clause's value is taken for one of the object's, or gives "".
func (o object) mistake(c clause) string {
	for a := o.attributes; a != nil; a = a.next {
		if a.field == c.field && a.mistake != "" && slices.Contains(a.values, c.value) {
			return a.mistake
		}
	}
	return ""
}

func (o object) listed(f field) []string {
	var values []string
	for a := o.attributes; a != nil; a = a.next {
		if a.field == f && a.mistake == "" && !a.unlisted {
			values = append(values, a.values...)
		}
	}
	return values
}

// table finds the objects that may meet some clauses without trying the others.
type table struct {
	objects []object
	byField [fieldCount]*fieldIndex
}

type fieldIndex struct {
	byValue   map[string][]object
	admitting []object
}

// smallTable is the size up to which a scan is quicker than an index.
const smallTable = 32

// candidates returns, in two parts, the objects that the rarest of the clauses leaves.
func (t *table) candidates(clauses []clause) [2][]object {
	fewest := [2][]object{t.objects}
	if len(t.objects) <= smallTable {
		return fewest
	}
	for _, c := range clauses {
		x := t.index(c.field)
		if having := x.byValue[c.value]; len(having)+len(x.admitting) < len(fewest[0])+len(fewest[1]) {
			fewest = [2][]object{having, x.admitting}
		}
	}
	return fewest
}

func (t *table) index(f field) *fieldIndex {
	if t.byField[f] != nil {
		return t.byField[f]
	}
	x := &fieldIndex{byValue: map[string][]object{}}
	for _, o := range t.objects {
		for a := o.attributes; a != nil; a = a.next {
			if a.field != f {
				continue
			}
			if a.admits != nil {
				x.admitting = append(x.admitting, o)
			}
			for _, value := range a.values {
				x.byValue[value] = append(x.byValue[value], o)
			}
		}
	}
	t.byField[f] = x
	return x
}

// bySpecificity orders hosts as host.Names in Istio does: wildcards last, and otherwise the longest first.
func bySpecificity(a, b string) int {
	wild := func(host string) match.Answer { return match.Is(strings.HasPrefix(host, "*")) }
	return cmp.Or(cmp.Compare(wild(a), wild(b)), cmp.Compare(len(b), len(a)), cmp.Compare(a, b))
}

func withPort(host string, port int) string { return host + ":" + strconv.Itoa(port) }

// splitPort undoes withPort. The port is 0 if there is none.
func splitPort(name string) (host string, port int) {
	i := strings.LastIndex(name, ":")
	port, err := strconv.Atoi(name[i+1:])
	if i < 0 || err != nil {
		return name, 0
	}
	return name[:i], port
}
