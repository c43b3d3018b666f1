package settings

import (
	"strconv"
	"strings"
	"time"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// program is a reader of flags.
type program string

const (
	istiod program = "istiod"
	agent  program = "the proxy's agent"
)

func (p program) reads(flag settings.Flag) istio.Set {
	if p == istiod {
		return flag.Istiod
	}
	return flag.Agent
}

// metadataPrefix starts the variables that the agent passes on to istiod, whatever their names.
const metadataPrefix = "ISTIO_META_"

// istiodsOwn matches the names that only istiod would read. Any other may be for a library, such as HTTPS_PROXY.
var istiodsOwn = lazy.NewRegexp(`^(PILOT|ENABLE|AMBIENT|ISTIO)_`)

// checkIstiodFlags leaves a chart's flags to checkChart. In rendered output, a flag that is not read may be the chart's own.
func checkIstiodFlags(pass *fn.Pass) {
	for _, in := range pass.Mesh.Installs() {
		s := statedIn(pass, in.Flags, minorsOf(in.Version))
		switch {
		case in.Chart != nil:
		case in.Rendered():
			for name, value := range node.Fields(in.Flags.Get()) {
				s.checkFlagValue(name, value)
			}
		default:
			s.checkFlags(in.Flags.Get(), istiod)
		}
	}
}

func (s stated) checkFlags(flags *node.Node, reader program) {
	for name, value := range node.Fields(flags) {
		flag := settings.LookupFlag(name)
		switch reads := reader.reads(flag); {
		case setsNothing(value):
		case reads.Meets(s.planned()):
			s.checkFlagValue(name, value)
		case reads != 0:
			s.report(unread, value, "%s does not read %s on Istio %s, only on %s", reader, name, s.minors, reads)
		case reader == istiod && flag.Agent.Meets(s.minors):
			s.report(unread, value, "istiod does not read %s; it is for the proxies, and belongs under meshConfig.defaultConfig.proxyMetadata", name)
		case reader == agent && flag.Istiod.Meets(s.minors):
			s.report(unread, value, "a proxy does not read %s; it is for istiod, and belongs under pilot.env", name)
		case s.nearFlag(name, reader) != "":
			s.report(unread, value, "%s does not read %s; did you mean %s?", reader, name, s.nearFlag(name, reader))
		case reader == istiod && istiodsOwn().MatchString(name) && s.planned().Within(settings.Read()):
			s.report(unread, value, "istiod has no flag %s on any Istio", name)
		}
	}
}

// nearFlag allows two slips at most, since flags have long starts in common.
func (s stated) nearFlag(name string, reader program) string {
	const slips, shortest = 2, 8
	if len(strings.TrimPrefix(name, metadataPrefix)) < shortest {
		return ""
	}
	return lists.First(settings.FlagNames(), func(other string) bool {
		return reader.reads(settings.LookupFlag(other)).Meets(s.minors) && spell.Within(slips, name, other)
	})
}

// checkFlagValue reports text that parses as the flag's type on none of the minors.
func (s stated) checkFlagValue(name string, value *node.Node) {
	if !node.IsScalar(value) || setsNothing(value) {
		return
	}
	wanted := ""
	for _, minor := range s.minors.List() {
		kind := settings.LookupFlag(name).Type(minor)
		if kind == "" {
			continue
		}
		if wanted = mismatch(kind, value); wanted == "" {
			return
		}
	}
	if wanted != "" {
		s.report(invalid, value, "Istio ignores this value and takes the default, because %s takes %s", name, wanted)
	}
}

// mismatch says what a flag of the type takes, or gives "" if the value is that.
func mismatch(kind settings.FlagType, value *node.Node) string {
	text := strings.Trim(node.JSON(value), `"`)
	var err error
	var wanted string
	switch kind {
	case settings.BoolFlag:
		_, err = strconv.ParseBool(text)
		wanted = "true or false"
	case settings.IntFlag:
		_, err = strconv.Atoi(text)
		wanted = "a whole number"
	case settings.FloatFlag:
		_, err = strconv.ParseFloat(text, 64)
		wanted = "a number"
	case settings.DurationFlag:
		_, err = time.ParseDuration(text)
		wanted = "a duration such as 30s"
	}
	if err == nil {
		return ""
	}
	return wanted
}
