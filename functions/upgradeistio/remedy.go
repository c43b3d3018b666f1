package upgradeistio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/edit/setting"
	"meshpatch.dev/meshpatch/internal/edit/upgrade"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

var remedied = rules.Add(fn.Rule{
	Code: "upgrade-remedied", Severity: fn.Info,
	Summary: "A setting or a resource was changed for the new version of Istio.",
})

var pinned = rules.Add(fn.Rule{
	Code: "upgrade-pinned", Severity: fn.Info,
	Summary: "A setting keeps the old behavior on the new version of Istio.",
	Advice:  "Remove it when you are ready for the new behavior, and before the minor that no longer reads it. `accept` takes the new behavior now.",
})

var undecided = rules.Add(fn.Rule{
	Code: "upgrade-decision-needed", Severity: fn.Error,
	Summary: "The upgrade would lose auth or traffic, or change behavior that cannot be pinned here, and needs your decision.",
	Effect:  "Nothing changes.",
	Advice:  "Do what the message says and run it again, or add the change's name to `accept`.",
})

var noted = manualStep.As(fn.Info, "for a change that you accepted, or that has no bearing on auth or traffic")

func (j *job) remedy(impacts []*upgrade.Impact) {
	for _, impact := range impacts {
		id := impact.Change.ID
		if j.from == j.to && id != upgrade.RetiredLocations || j.isOfAnotherInstall(impact.Place.Resource) {
			continue
		}
		isAccepted := slices.Contains(j.Accept, id)
		if isAccepted && impact.EditsKeepOld {
			impact.Edits = nil
		}
		if isAccepted {
			impact.Edits = append(impact.Edits, impact.IfAccepted...)
		}
		var err error
		lacksPin := false
		switch {
		case len(impact.Edits) > 0:
			if err = j.edit(impact); err == nil && !impact.Change.NeedsSuccessor {
				continue
			}
		case len(impact.Pins) > 0 && !isAccepted:
			if err = j.pin(impact); err == nil {
				continue
			}
			lacksPin = !errors.Is(err, errRendered) && !errors.Is(err, errNoField)
		}
		message := impact.Message
		if err != nil {
			message += "; meshpatch cannot, since " + err.Error()
		}
		switch {
		case isAccepted:
			j.report(noted, impact, "%s; you accepted that", message)
		case lacksPin:
			j.report(undecided, impact, "%s; make room for it, or to go on without it, set accept=%s", message, id)
		case errors.Is(err, errRendered) || impact.Severity == fn.Warning || impact.Severity == fn.Info && err != nil:
			j.report(manualStep, impact, "%s", message)
		case impact.Severity == fn.Error:
			j.report(undecided, impact, "%s; to go on as it is, set accept=%s", message, id)
		default:
			j.report(noted, impact, "%s", message)
		}
	}
}

func (j *job) report(rule *fn.Rule, impact *upgrade.Impact, format string, args ...any) *fn.Finding {
	finding := j.Report(rule, impact.Place, format, args...)
	finding.IstioChange = impact.Change.ID
	return finding
}

// isOfAnotherInstall reports whether a resource declares only a revision that stays.
func (j *job) isOfAnotherInstall(r *manifest.Resource) bool {
	declares := func(c *install.Chart) bool { return c.Release.Resource == r }
	holds := func(o *install.Operator) bool { return slices.Contains(o.Files, r) }
	return slices.ContainsFunc(j.Mesh.Charts(), declares) && !slices.ContainsFunc(j.charts, declares) ||
		slices.ContainsFunc(j.Mesh.Operators(), holds) && !slices.ContainsFunc(j.operators, holds)
}

func (j *job) edit(impact *upgrade.Impact) error {
	var made []string
	for _, e := range impact.Edits {
		if err := j.sharedGlobal(e.Setting); err != nil {
			return err
		}
	}
	for _, e := range impact.Edits {
		switch r, other := e.Setting.Resource, j.staysWith(e.Setting); {
		case other != nil && impact.Change.ID != upgrade.RetiredLocations:
			return errors.New("the release " + other.Release.Name + ", which stays, reads it too")
		case setting.MayEdit(j.Pass, r):
		case j.isRunApart(r):
			return nil
		default:
			return errors.New(r.String() + " is not in the input")
		}
		if err := setting.Apply(e.Setting, e.Apply); err != nil {
			return err
		}
		made = lists.AppendNew(made, e.Describe())
	}
	fact := strings.TrimSuffix(impact.Message, "; use "+impact.Edits[0].Value)
	if strings.Contains(impact.Edits[0].Value, "\n") {
		made = []string{"changed that in the text"}
	}
	if impact.EditsKeepOld {
		j.report(pinned, impact, "%s", fact).Changed("%s"+keepsOld, strings.Join(made, ", and "), impact.Change.ID)
		return nil
	}
	j.report(remedied, impact, "%s", fact).Changed("%s", strings.Join(made, ", and "))
	return nil
}

const keepsOld = ", which keeps the old behavior; accept=%s takes the new one"

// isRunApart reports whether a resource is only context here, and gets a pass of its own.
func (j *job) isRunApart(r *manifest.Resource) bool {
	declaration := r
	if r.Implied() != nil {
		declaration = r.Implied().By
	}
	return !j.Holds(r) && declaration.Source().IsInput
}

var errRendered = errors.New("the chart's values are not in sight; set it where Istio is rendered or installed")

func (j *job) pin(impact *upgrade.Impact) error {
	var made []string
	for _, pin := range impact.Pins {
		for _, c := range j.charts {
			if c.Name != pin.Chart || pin.Of != nil && pin.Of != c {
				continue
			}
			if c.Release.Deployer == install.Sail && !j.hasField(typedKeys(pin), pin.Value) {
				return errNoField
			}
			getsPin := func(other *install.Chart) bool {
				return other.Name == c.Name && pin.Of == nil && slices.Contains(j.charts, other)
			}
			spelled := pin
			impact.Place = cmp.Or(impact.Place, fn.AtVersion(c.Release))
			var err error
			if spelled.Keys, err = setting.Set(c, pin.Keys, pin.Value, slices.DeleteFunc(j.Mesh.Charts(), getsPin)); err != nil {
				return err
			}
			made = append(made, spelled.String())
		}
		for _, o := range j.operators {
			keys := inOperator(o, pin)
			if keys == nil || pin.Of != nil {
				continue
			}
			if keys[0] == "values" && !j.hasField(keys[1:], pin.Value) {
				return errNoField
			}
			if err := j.setInOperator(o, keys, pin.Value); err != nil {
				return err
			}
			made, impact.Place = append(made, pin.String()), cmp.Or(impact.Place, fn.At(o.Files[0], nil))
		}
	}
	isHere := func(in *install.Install) bool {
		return j.Holds(in.Resource) || in.Resource.Implied() == nil && !j.isRunApart(in.Resource)
	}
	if len(made) == 0 && len(j.istiods) > 0 && !slices.ContainsFunc(j.istiods, isHere) {
		return nil
	}
	if len(made) == 0 {
		return errRendered
	}
	fact, _, _ := strings.Cut(impact.Message, "; to keep the old behavior")
	finding := j.report(pinned, impact, "%s", fact).Changed("set %s", strings.Join(slices.Compact(made), ", "))
	if impact.Change.ID != upgrade.RetiredLocations {
		finding.Change += fmt.Sprintf(keepsOld, impact.Change.ID)
	}
	return nil
}

// inOperator returns the field of an IstioOperator's spec that gives a chart a value, or nil.
func inOperator(o *install.Operator, pin upgrade.Pin) []string {
	isOwnField := pin.Keys[0] == "meshConfig" && o.Spec.Get("values", "meshConfig") == nil
	switch {
	case !o.InstallsIstiod():
		return nil
	case slices.Equal(pin.Keys, []string{"global", "hub"}):
		return []string{"hub"}
	case pin.Chart == settings.Istiod && isOwnField:
		return pin.Keys
	case pin.Chart == settings.Istiod || pin.Chart == settings.CNI || pin.Chart == settings.Ztunnel || pin.Keys[0] == string(pin.Chart):
		return slices.Concat([]string{"values"}, typedKeys(pin))
	}
	return nil
}

// typedKeys returns a pin's keys in the values that an IstioOperator or Sail has for all charts.
func typedKeys(pin upgrade.Pin) []string {
	if pin.Chart == settings.Istiod || pin.Keys[0] == string(pin.Chart) {
		return pin.Keys
	}
	return slices.Concat([]string{string(pin.Chart)}, pin.Keys)
}

var errNoField = errors.New("only Helm takes that value, while this install has no field for it")

// hasField reports whether the new version's typed values, which lack some that the charts read, take a value.
func (j *job) hasField(keys []string, value *node.Node) bool {
	value = values.Layer{Root: value}.Under(keys...).Root
	target := envoy.Target{Minors: istio.Only(j.to).Set()}
	return !envoy.Lookup(envoy.ChartValues).Istiod.Has(j.to) || len(target.Verify(value, envoy.ChartValues)) == 0
}

// setInOperator edits the file that has most of the keys.
func (j *job) setInOperator(o *install.Operator, keys []string, value *node.Node) error {
	file := o.Files[0]
	for i := range keys {
		file = cmp.Or(o.Spec.Setting(keys[:i+1]...).Resource, file)
	}
	switch {
	case j.isRunApart(file):
		return nil
	case !j.Holds(file):
		return errRendered
	}
	last := len(keys) - 1
	parent, err := node.EnsureMap(file.Root(), slices.Concat([]string{"spec"}, keys[:last])...)
	if err == nil {
		node.Set(parent, keys[last], node.Detach(value))
	}
	return err
}
