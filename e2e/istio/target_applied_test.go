package istio

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	networking "istio.io/api/networking/v1alpha3"
	"istio.io/istio/pilot/pkg/config/kube/crd"
	"istio.io/istio/pkg/config/xds"

	"meshpatch.dev/meshpatch/checks/idle"
	"meshpatch.dev/meshpatch/e2e/istio114/strict"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

// verdict is what Istio's generator and Envoy made of a stream's patches.
type verdict struct {
	faults []string
	// rejections are Envoy's.
	rejections []string
	// counts is by outcome.
	counts map[string]int
}

// trial is one patch, in a world that it matches.
type trial struct {
	stream  string
	objects []proxymodel.EnvoyFilter
	object  proxymodel.EnvoyFilter
	index   int
}

// judgeApplied gives each patch of each stream a workload that it matches, looks for the patch in what Istio generates for that,
// and has Envoy load it. It passes over a patch whose finding says that it matches nothing.
func judgeApplied(t *testing.T, streams map[string]string, reported map[string]fn.Findings) map[string]*verdict {
	t.Helper()
	verdicts := map[string]*verdict{}
	var trials []trial
	var worlds []string
	for name, stream := range streams {
		verdicts[name] = &verdict{counts: map[string]int{}}
		objects, err := proxymodel.ReadEnvoyFilters(stream)
		if err == nil {
			_, _, err = crd.ParseInputs(stream)
		}
		if err != nil {
			verdicts[name].faults = []string{err.Error()}
			continue
		}
		documents := slices.DeleteFunc(regexp.MustCompile(`(?m)^---.*$`).Split(stream, -1), func(document string) bool {
			filters, _ := proxymodel.ReadEnvoyFilters(document) // All were read above.
			// A patch may anchor on a plugin's filter.
			return len(filters) == 0 && !strings.Contains(document, "apiVersion: extensions.istio.io/")
		})
		for _, object := range objects {
			for index, patch := range object.Spec.GetConfigPatches() {
				if regexp.MustCompile(patch.GetMatch().GetProxy().GetProxyVersion()).MatchString(targetRelease) {
					world, proxy := worldFor(object, patch.GetMatch(), objects)
					trials, worlds = append(trials, trial{name, objects, object, index}), append(worlds, proxy.in(t, edgetest.Stream(append(documents, world)...)))
				}
			}
		}
	}
	for i, config := range generateAll(t, worlds) {
		each, v := trials[i], verdicts[trials[i].stream]
		outcome, err := judgePatch(config, each.object.Spec.GetConfigPatches()[each.index], each.objects)
		if err != nil && warnedOf(reported[each.stream], each.object, each.index) {
			outcome, err = "reported as unmatched", nil
		}
		if err = errors.Join(err, validateAll(config)); err != nil {
			v.faults = append(v.faults, fmt.Sprintf("%s, patch %d: %v", each.object.Name, each.index, err))
		}
		v.counts[outcome]++
		v.addLoad(config)
	}
	return verdicts
}

func (v *verdict) addLoad(config *generated) {
	switch proxy := config.Proxies[0]; {
	case !proxy.Loaded:
		v.rejections = slices.Compact(append(v.rejections, proxy.Rejections...))
	case slices.ContainsFunc(config.Findings, func(f labreport.Finding) bool { return f.Code == "filter-not-run" }):
		v.counts["loaded without a filter"]++
	default:
		v.counts["loaded"]++
	}
}

func warnedOf(findings fn.Findings, object proxymodel.EnvoyFilter, index int) bool {
	return slices.ContainsFunc(findings, func(f *fn.Finding) bool {
		return (strings.HasSuffix(f.Rule.Code, "-unmatched") || f.Rule.Code == "patch-never-applies") && strings.HasSuffix(f.Subject.String(), object.Name) &&
			strings.Contains(f.Field.String(), fmt.Sprintf("Patches[%d]", index))
	})
}

// validateAll covers what a MERGE made of a value that is not valid alone.
func validateAll(config *generated) error {
	var faults []error
	for _, each := range config.Listeners {
		faults = append(faults, strict.Validate(each))
	}
	for _, each := range config.Routes {
		faults = append(faults, strict.Validate(each))
	}
	return errors.Join(faults...)
}

func judgePatch(config *generated, patch *configPatch, objects []proxymodel.EnvoyFilter) (outcome string, err error) {
	value, err := xds.BuildXDSObjectFromStruct(patch.GetApplyTo(), patch.GetPatch().GetValue(), true)
	if err != nil {
		return "unparsed", err
	}
	operation := patch.GetPatch().GetOperation()
	filter, isFilter := value.(namedFilter)
	holder, isHolder := value.(entryHolder)
	switch {
	case operation == networking.EnvoyFilter_Patch_REMOVE:
	case len(patch.GetMatch().GetProxy().GetMetadata()) > 0 || namesShortHost(patch.GetMatch()):
	case isHolder && len(holder.GetTypedPerFilterConfig()) > 0:
		return "entries placed", checkEntries(config, patch, holder, insertedNames(objects))
	case isFilter && strings.HasSuffix(patch.GetApplyTo().String(), "_FILTER") && !strings.HasPrefix(operation.String(), "MERGE"):
		return "filter placed", checkPlace(config, patch, filter, insertedNames(objects))
	}
	return "only validated", nil
}

// faultyInputs gives, for each input with a fault that no rewrite is meant to repair, a part of Envoy's message for it.
var faultyInputs = map[string]string{
	"dispatcher-refused": "Field 'weight' is missing",
	"envoy-v2":           "without trusted CA is insecure",
	// These name an extension config that they do not hold.
	"istio-1.10--invalid--bad-filter--11f50d.yaml":             "waits for the extension config",
	"istio-1.10--test--istio-attributegen-filter--7c42db.yaml": "waits for the extension config",
	"istio-1.10--test--istio-attributegen-filter--dcf460.yaml": "waits for the extension config",
}

// judgeOutputs demands that Envoy loads each output that was rewritten.
func judgeOutputs(t *testing.T, inputs []targetInput, outputs map[string]string) map[string]*verdict {
	t.Helper()
	reported := map[string]fn.Findings{}
	for name, output := range outputs {
		// A second run numbers the patches as the output does.
		reported[name] = targetInput{name, output, targetNewest}.rewrite(t, targetNewest).Findings
		reported[name] = append(reported[name], fntest.Check(t, idle.Check, output, fn.CheckOptions{Istio: targetRelease}).Findings...)
	}
	verdicts, rewritten, loaded := judgeApplied(t, outputs, reported), 0, 0
	for _, in := range inputs {
		v := verdicts[in.name]
		if v == nil || outputs[in.name] == in.stream {
			continue
		}
		if rewritten++; v.rejections == nil && v.counts["loaded"]+v.counts["loaded without a filter"] > 0 {
			loaded++
		} else if v.rejections == nil {
			t.Logf("%s was not given to Envoy: %s", in.name, cmp.Or(strings.Join(v.faults, "; "), "no patch is for this Istio"))
		}
		for _, reason := range v.rejections {
			if own := faultyInputs[in.name]; own == "" || !strings.Contains(reason, own) {
				t.Errorf("%s: Envoy rejects it: %s", in.name, reason)
			}
		}
	}
	if t.Logf("Envoy loads %d of %d rewritten outputs", loaded, rewritten); 2*loaded < rewritten {
		t.Error("too few outputs were loaded")
	}
	return verdicts
}

func requireAppliedOutputs(t *testing.T, inputs []targetInput) {
	t.Helper()
	counts, verdicts := map[string]int{}, judgeOutputs(t, inputs, targetOutputs(t, inputs, targetNewest))
	for _, name := range slices.Sorted(maps.Keys(verdicts)) {
		for _, fault := range verdicts[name].faults {
			t.Errorf("%s: %s", name, fault)
		}
		for outcome, count := range verdicts[name].counts {
			counts[outcome] += count
		}
	}
	t.Log("patches:", counts)
	if counts["filter placed"] == 0 || counts["entries placed"] == 0 {
		t.Error("no filter or no entry was looked for")
	}
}

func TestTargetOutputsAreAppliedByIstio(t *testing.T) { requireAppliedOutputs(t, targetOwnInputs(t)) }

func TestTargetGeneratorFailsTheUnrewrittenInputs(t *testing.T) {
	for from, faults := range map[string][]string{
		"1.6":  {"Envoy filter:"},
		"1.14": {"no chain has shop.audit", "no filter is named envoy.filters.http.lua"},
	} {
		got := strings.Join(judgeApplied(t, map[string]string{from: targetFixture(t, from).stream}, nil)[from].faults, "\n")
		for _, want := range faults {
			if !strings.Contains(got, want) {
				t.Errorf("the input for %s: no fault says %q:\n%s", from, want, got)
			}
		}
	}
}

func TestTargetLoadFailsForAScriptThatDoesNotParse(t *testing.T) {
	output := targetFixture(t, "1.14").output(t, targetNewest)
	verdicts := judgeApplied(t, map[string]string{"whole": output, "broken": strings.ReplaceAll(output, "function envoy_on_", "function (")}, nil)
	if verdicts["whole"].rejections != nil || verdicts["broken"].rejections == nil {
		t.Errorf("Envoy rejects the output with %q, and the broken one with %q", verdicts["whole"].rejections, verdicts["broken"].rejections)
	}
}

func TestTargetPlaceCheckFailsOnTheWrongSideOfTheAnchor(t *testing.T) {
	output := targetFixture(t, "1.14").output(t, targetNewest)
	objects, err := proxymodel.ReadEnvoyFilters(output)
	if err != nil {
		t.Fatal(err)
	}
	patch := objects[0].Spec.GetConfigPatches()[0]
	world, proxy := worldFor(objects[0], patch.GetMatch(), objects)
	config := generate(t, edgetest.Stream(output, world), proxy)
	for _, patch.Patch.Operation = range []networking.EnvoyFilter_Patch_Operation{
		networking.EnvoyFilter_Patch_INSERT_AFTER, networking.EnvoyFilter_Patch_INSERT_FIRST, networking.EnvoyFilter_Patch_ADD,
	} {
		if _, err := judgePatch(config, patch, objects); err == nil || !strings.Contains(err.Error(), "elsewhere") {
			t.Errorf("a filter before the router passes for %s: %v", patch.GetPatch().GetOperation(), err)
		}
	}
}
