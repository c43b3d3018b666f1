package generator

import (
	"os"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap/zapcore"
	"istio.io/istio/pkg/log"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// configScopes are the loggers that speak of the mesh's config. The others speak of istiod's connections and controllers.
var configScopes = []string{log.DefaultScopeName, "model", "authorization", "authn"}

// noise starts the warnings that a sound mesh causes too, or that another finding says better.
var noise = []string{
	"gateway has zero listeners", "buildGatewayRoutes: no gateways", "Gateway missing for route", "constructed http route config",
	"no virtual service bound", "Server name ", "waiting for sync", "could not find GatewayClass",
	"Failed to find any VirtualService destination ports",
}

// lacking is part of the lines that tell of something which another unit or repository may hold.
var lacking = []string{"not found", "could not find", "cannot find", "Failed to look up", "missed network filter"}

// isAboutProvider is true of the lines on a provider that the mesh config lacks.
func isAboutProvider(line proxyconfig.Verdict) bool {
	return strings.Contains(line.Message, "available providers") || strings.Contains(line.Message, "Provider lookup failed")
}

// logbook keeps what istiod would log.
type logbook struct {
	zapcore.Core
	mu    sync.Mutex
	lines []proxyconfig.Verdict
}

var istiodLog = sync.OnceValue(func() *logbook {
	book := &logbook{Core: zapcore.NewNopCore()}
	options := log.DefaultOptions().WithExtension(func(zapcore.Core) (zapcore.Core, func() error, error) {
		return book, func() error { return nil }, nil
	})
	options.OutputPaths, options.ErrorOutputPaths = []string{os.DevNull}, []string{os.DevNull}
	if err := log.Configure(options); err != nil {
		panic(err)
	}
	for name, scope := range log.Scopes() {
		scope.SetOutputLevel(log.NoneLevel)
		if slices.Contains(configScopes, name) {
			scope.SetOutputLevel(log.WarnLevel)
		}
	}
	return book
})

func (b *logbook) Write(entry zapcore.Entry, _ []zapcore.Field) error {
	text := strings.Join(strings.Fields(entry.Message), " ")
	has := func(part string) bool { return strings.Contains(text, part) }
	if slices.ContainsFunc(noise, func(start string) bool { return strings.HasPrefix(text, start) }) {
		return nil
	}
	line := proxyconfig.Verdict{
		Message: text, Absent: slices.ContainsFunc(lacking, has),
		Fatal: entry.Level >= zapcore.ErrorLevel || has("skipping server") || has("discarded") || has("privileged gateway port"),
	}
	line.Absent = line.Absent && !isAboutProvider(line)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = lists.AppendNew(b.lines, line)
	return nil
}

func (b *logbook) take() []proxyconfig.Verdict {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := b.lines
	b.lines = nil
	return lines
}

// errorsOf returns the last error that a logger, which is otherwise off, gets during a call.
func (b *logbook) errorsOf(name string, call func()) (last string) {
	scope := log.FindScope(name)
	b.take()
	scope.SetOutputLevel(log.ErrorLevel)
	call()
	scope.SetOutputLevel(log.NoneLevel)
	for _, line := range b.take() {
		if line.Fatal {
			last, _, _ = strings.Cut(line.Message, " gateway=")
		}
	}
	return last
}

// unknownProviders returns those of a Telemetry that istiod drops with a line at the level debug, which is too costly to turn on.
func (c *cluster) unknownProviders() []proxyconfig.Verdict {
	var verdicts []proxyconfig.Verdict
	for _, r := range c.deployment.Sources {
		if mesh.KindOf(r) != mesh.Telemetry || !c.deployment.ShowsProviders {
			continue
		}
		node.Walk(r.Root(), func(n *node.Node) {
			for _, provider := range node.Items(n, "providers") {
				if name := node.Text(provider, "name"); !c.hasProvider(name) {
					verdicts = append(verdicts, proxyconfig.Verdict{
						Place: fn.At(r, provider), Fatal: true, Message: "istiod drops the provider " + name + ", which its mesh config lacks",
					})
				}
			}
		})
	}
	return verdicts
}

func (c *cluster) hasProvider(name string) bool {
	for _, d := range c.istiods {
		for _, provider := range d.meshConfig.GetExtensionProviders() {
			if strings.EqualFold(provider.GetName(), name) {
				return true
			}
		}
	}
	return false
}
