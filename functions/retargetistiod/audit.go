package retargetistiod

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var webhookDangling = rules.Add(fn.Rule{
	Code: "istiod-webhook-dangling", Severity: fn.Error,
	Summary:  "An Istio webhook calls a Service that does not exist.",
	Effect:   webhookEffect,
	Advice:   "Remove the webhook configuration, install the revision that it calls, or hand it to another revision with `from`.",
	Symptoms: webhookSymptoms,
})

var webhookSuspect = rules.Add(fn.Rule{
	Code: "istiod-webhook-suspect", Severity: fn.Warning,
	Summary: "An Istio webhook calls a Service that may not exist.",
	Effect:  "The input does not install it. If the cluster lacks it too, the webhook blocks what it selects.",
	Advice:  "Look for the Service in the cluster, or give `--live` a snapshot that holds the Services of all namespaces.",
})

var injectorDuplicate = rules.Add(fn.Rule{
	Code: "istiod-injector-duplicate", Severity: fn.Warning,
	Summary:  "Pods may be injected twice, since two injectors claim one revision.",
	Effect:   "That is what an install that was not removed leaves. `istioctl` then cannot update the default validator or a tag.",
	Advice:   "Delete the MutatingWebhookConfiguration of the earlier install.",
	Symptoms: []string{`found multiple canonical webhooks`},
})

// target is a control plane that stale webhooks may be handed to. Under check it has the config to suggest for that.
type target struct {
	plane
	config *Config
}

// audit judges the webhooks that remain after the repair, in the input and in the cluster.
type audit struct {
	*world
	targets []target
	adopt   bool
	// moves are those that the repair made.
	moves moves
	// settled holds the cluster's webhook configurations that need no further finding.
	settled map[object]bool
}

func (a *audit) run(pass *fn.Pass) {
	// The repair may have moved Services, so the survey is a new one.
	a.world, a.settled = survey(pass), map[object]bool{}
	if a.adopt {
		a.keepAdopted()
	}
	a.judgeInput()
	if a.Live != nil {
		a.judgeCluster()
	}
	a.findDuplicateInjectors()
}

// installs reports whether the input holds a Service. One without a namespace may be applied to any.
func (a *audit) installs(s service) bool {
	return a.services[s] != nil || a.services[service{name: s.name}] != nil
}

func (a *audit) isTarget(s service) bool {
	return slices.ContainsFunc(a.targets, func(t target) bool { return t.service() == s })
}

func (a *audit) judgeInput() {
	for _, h := range firstOfEach(istioHooks(a.Set)) {
		switch s := h.service(); {
		case a.installs(s) || a.liveServices[s] != nil:
		case a.provesAbsent(s) && !a.isTarget(s):
			a.Report(webhookDangling, h.place(), "this webhook calls Service %s, which is neither in the input nor in the snapshot; remove it, or install that istiod", s)
		case a.provesAbsent(s):
			a.Report(webhookSuspect, h.place(), "this webhook calls Service %s, which is not in the cluster yet; install that istiod first", s)
		case len(a.planes) > 0:
			a.Report(webhookSuspect, h.place(), "this webhook calls Service %s, but the input installs %s; make sure that the Service exists, or check with --live",
				s, describe(a.planes))
		}
	}
}

// injectors returns one hook of each active injector, other than tags, that the cluster will hold after the apply.
func (a *audit) injectors() []hook {
	hooks := istioHooks(a.Set)
	if a.Live != nil {
		hooks = append(hooks, slices.DeleteFunc(istioHooks(a.Live), func(h hook) bool { return a.settled[h.object()] })...)
	}
	return slices.DeleteFunc(lists.UniqueBy(hooks, hook.object), func(h hook) bool {
		return h.config.Kind() != mutating || h.isTag() || node.Get(h.entry, "objectSelector", "matchLabels", deactivatedLabel) != nil
	})
}

func (a *audit) findDuplicateInjectors() {
	first := map[string]hook{}
	for _, h := range a.injectors() {
		other, found := first[h.revision()]
		if !found {
			first[h.revision()] = h
			continue
		}
		// Between two that call different Services, either may be the one that workloads depend on.
		remedy := "unless they select different pods, uninstall one of the two or give it another revision"
		if a.Namesake(h.config.Root()) == nil && a.Namesake(other.config.Root()) != nil && h.service() == other.service() {
			remedy = "the input holds that one, so remove this one after the apply:\n" + a.removal(h)
		}
		a.Report(injectorDuplicate, fn.At(h.config, nil), "%s injects for revision %s too; %s", other.config.Name(), h.revision(), remedy)
	}
}
