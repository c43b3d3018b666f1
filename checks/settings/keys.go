package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// sharers are the charts that teams give one set of values, and that an umbrella chart gives one global.
var sharers = []settings.Chart{settings.Istiod, settings.Base, settings.CNI, settings.Ztunnel, settings.Gateway}

func (r release) checkKeys(m *node.Node, above []string) {
	for key, value := range node.Fields(m) {
		path := append(slices.Clone(above), key)
		switch {
		case setsNothing(value) || len(path) == 1 && isForHelm(key):
		case r.reads(path).Meets(r.planned()):
			r.checkKeys(value, path)
		default:
			r.reportKey(path, value)
		}
	}
}

// isForHelm is true for a dependency's condition, and for a key that only holds YAML anchors.
func isForHelm(key string) bool {
	return key == "enabled" || key == "tags" || strings.HasPrefix(key, "x-") || strings.IndexAny(key, "._") == 0
}

// reads counts a global that any of Istio's charts reads, or that istiod decodes.
func (r release) reads(path []string) istio.Set {
	reads := r.chart.Name.Reads(path...)
	if path[0] == "global" {
		reads |= decodedByIstiod(path)
		for _, chart := range []settings.Chart{settings.Istiod, settings.Base, settings.CNI} {
			reads |= chart.Reads(path...)
		}
	}
	return reads
}

func decodedByIstiod(path []string) istio.Set {
	var minors istio.Set
	for message := envoy.Lookup(envoy.ChartValues); message != nil && len(path) > 0; path = path[1:] {
		field := message.Field(path[0])
		if field == nil {
			return 0
		}
		minors, message = field.Istiod, envoy.Lookup(field.Type)
	}
	return minors
}

func (r release) reportKey(path []string, value *node.Node) {
	subject := fmt.Sprintf("the chart %s does not read %s", r.chart.Name, strings.Join(path, "."))
	place, near := r.placeOf(path), r.nearKey(path)
	switch reader := r.otherReader(path); {
	case reader != "" && r.isSharedWith(reader, path):
	case reader == settings.Istiod && path[0] == "meshConfig" && r.chart.Name != settings.Istiod:
		r.report(meshSettingLost, value, "%s; give it to the chart istiod", subject)
	case r.reads(path) != 0 && place != "":
		r.report(unread, value, "%s on Istio %s; it belongs under %s", subject, r.minors, place)
	case r.reads(path) != 0:
		r.report(unread, value, "%s on Istio %s, only on %s", subject, r.minors, r.reads(path))
	case near == "meshConfig":
		r.report(meshSettingLost, value, "%s; did you mean %s?", subject, near)
	case r.meshPlaceOf(path) != "" && place == "":
		r.report(meshSettingLost, value, "%s; it belongs under %s", subject, r.meshPlaceOf(path))
	case r.chart.Name == settings.Istiod && node.Get(value, "meshConfig") != nil:
		r.report(meshSettingLost, value, "%s, nor the meshConfig in it; move that to the top of the values", subject)
	case place != "":
		r.report(unread, value, "%s; it belongs under %s", subject, place)
	case near != "":
		r.report(unread, value, "%s; did you mean %s?", subject, near)
	case reader != "":
		r.report(unread, value, "%s; it is a value of the chart %s", subject, reader)
	case path[0] == "global" && len(path) == 2, r.chart.Release.Rendered, !r.planned().Within(settings.Read()):
		// It may be for another chart of an umbrella, for a template that was added to a copy, or for a newer Istio.
	default:
		r.report(unread, value, "%s on any Istio", subject)
	}
}

func (r release) otherReader(path []string) settings.Chart {
	return lists.First(sharers, func(chart settings.Chart) bool { return path[0] != "global" && chart.Reads(path...).Meets(r.minors) })
}

// isSharedWith reports whether the key is also given to a chart that reads it, or may be, as none is in sight.
func (r release) isSharedWith(reader settings.Chart, path []string) bool {
	readers := slices.DeleteFunc(r.pass.Mesh.Charts(), func(c *install.Chart) bool { return c == r.chart || !c.Name.Reads(path...).Meets(r.minors) })
	if len(readers) == 0 {
		return reader == settings.Istiod && r.chart.Name != settings.Istiod
	}
	return slices.ContainsFunc(readers, func(c *install.Chart) bool { return !c.Complete() || c.Values.Setting(path...).Stated() })
}

// meshPlaceOf gives the part of the mesh config that has a field of the key's name, or "".
func (r release) meshPlaceOf(path []string) string {
	above, key := strings.Join(path[:len(path)-1], "."), path[len(path)-1]
	has := func(message string) bool {
		field := envoy.Lookup(message).Field(key)
		return field != nil && field.Istiod.Meets(r.minors)
	}
	switch {
	case r.chart.Name != settings.Istiod || !slices.Contains([]string{"", "pilot", "global", "global.proxy"}, above):
		return ""
	case has(envoy.MeshConfig):
		return "meshConfig"
	case has(envoy.ProxyConfig):
		return "meshConfig.defaultConfig"
	}
	return ""
}

// placeOf gives the nearest other keys below which the chart has the path's last one, unless there are many.
func (r release) placeOf(path []string) string {
	const most = 2
	level := map[string]*settings.Key{"": r.chart.Name.Keys()}
	for len(level) > 0 {
		next := map[string]*settings.Key{}
		var found []string
		for above, key := range level {
			for _, name := range key.Names(r.minors) {
				next[above+"."+name] = key.Fields[name]
				if name == path[len(path)-1] && name != "enabled" && name != "name" && !strings.HasPrefix(above, ".meshConfig") {
					found = append(found, cmp.Or(strings.TrimPrefix(above, "."), "the top of the values"))
				}
			}
		}
		if len(found) > most {
			return ""
		} else if len(found) > 0 {
			return strings.Join(slices.Sorted(slices.Values(found)), " or ")
		}
		level = next
	}
	return ""
}

func (r release) nearKey(path []string) string {
	parent := r.chart.Name.Keys()
	for _, name := range path[:len(path)-1] {
		if field := parent.Fields[name]; field == nil {
			return ""
		} else if !field.Lifted.Meets(r.minors) {
			parent = field
		}
	}
	return spell.Nearest(path[len(path)-1], parent.Names(r.minors))
}
