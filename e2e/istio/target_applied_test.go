package istio

import (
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

	"meshpatch.dev/meshpatch/e2e/internal/istiogen"
	"meshpatch.dev/meshpatch/e2e/istio114/strict"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
)

// verdict is what Istio's generator made of a stream's patches.
type verdict struct {
	faults []string
	// counts is by outcome.
	counts map[string]int
}

// judgeApplied gives each patch a workload that it matches, and looks for the patch in what Istio generates for that.
// It passes over a patch whose finding says that it matches nothing.
func judgeApplied(t *testing.T, stream string, findings fn.Findings) verdict {
	t.Helper()
	v := verdict{counts: map[string]int{}}
	objects, err := proxymodel.ReadEnvoyFilters(stream)
	if err == nil {
		_, _, err = crd.ParseInputs(stream)
	}
	if err != nil {
		v.faults = append(v.faults, err.Error())
		return v
	}
	documents := slices.DeleteFunc(regexp.MustCompile(`(?m)^---.*$`).Split(stream, -1), func(document string) bool {
		filters, _ := proxymodel.ReadEnvoyFilters(document) // All were read above.
		return len(filters) == 0
	})
	for _, object := range objects {
		for index, patch := range object.Spec.GetConfigPatches() {
			if !regexp.MustCompile(patch.GetMatch().GetProxy().GetProxyVersion()).MatchString(targetRelease) {
				continue
			}
			world, proxy := worldFor(object, patch.GetMatch(), objects)
			config := istiogen.Generate(t, edgetest.Stream(append(documents, world)...), proxy)
			outcome, err := judgePatch(config, patch, objects)
			if err != nil && warnedOf(findings, object, index) {
				outcome, err = "reported as unmatched", nil
			}
			if err = errors.Join(err, validateAll(config)); err != nil {
				v.faults = append(v.faults, fmt.Sprintf("%s, patch %d: %v", object.Name, index, err))
			}
			v.counts[outcome]++
		}
	}
	return v
}

func warnedOf(findings fn.Findings, object proxymodel.EnvoyFilter, index int) bool {
	return slices.ContainsFunc(findings, func(f *fn.Finding) bool {
		return strings.HasSuffix(f.Rule.Code, "-unmatched") && strings.HasSuffix(f.Subject.String(), object.Name) &&
			strings.Contains(f.Field, fmt.Sprintf("Patches[%d]", index))
	})
}

// validateAll covers what a MERGE made of a value that is not valid alone.
func validateAll(config *istiogen.Config) error {
	var faults []error
	for _, each := range config.Listeners {
		faults = append(faults, strict.Validate(each))
	}
	for _, each := range config.Routes {
		faults = append(faults, strict.Validate(each))
	}
	return errors.Join(faults...)
}

func judgePatch(config *istiogen.Config, patch *configPatch, objects []proxymodel.EnvoyFilter) (outcome string, err error) {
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

func requireAppliedOutputs(t *testing.T, inputs []targetInput) {
	t.Helper()
	counts, outputs := map[string]int{}, targetOutputs(t, inputs, targetNewest)
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		t.Run(name, func(t *testing.T) {
			// A second run numbers the patches as the output does.
			v := judgeApplied(t, outputs[name], targetInput{name, outputs[name], targetNewest}.rewrite(t, targetNewest).Findings)
			for _, fault := range v.faults {
				t.Error(fault)
			}
			for outcome, count := range v.counts {
				counts[outcome] += count
			}
		})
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
		got := strings.Join(judgeApplied(t, targetFixture(t, from).stream, nil).faults, "\n")
		for _, want := range faults {
			if !strings.Contains(got, want) {
				t.Errorf("the input for %s: no fault says %q:\n%s", from, want, got)
			}
		}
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
	config := istiogen.Generate(t, edgetest.Stream(output, world), proxy)
	for _, patch.Patch.Operation = range []networking.EnvoyFilter_Patch_Operation{
		networking.EnvoyFilter_Patch_INSERT_AFTER, networking.EnvoyFilter_Patch_INSERT_FIRST, networking.EnvoyFilter_Patch_ADD,
	} {
		if _, err := judgePatch(config, patch, objects); err == nil || !strings.Contains(err.Error(), "elsewhere") {
			t.Errorf("a filter before the router passes for %s: %v", patch.GetPatch().GetOperation(), err)
		}
	}
}
