package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var chartDirs = map[settings.Chart]string{
	settings.Base:         "manifests/charts/base",
	settings.Istiod:       "manifests/charts/istio-control/istio-discovery",
	settings.IstiodRemote: "manifests/charts/istiod-remote",
	settings.Gateway:      "manifests/charts/gateway",
	settings.Ingress:      "manifests/charts/gateways/istio-ingress",
	settings.Egress:       "manifests/charts/gateways/istio-egress",
	settings.CNI:          "manifests/charts/istio-cni",
	settings.Ztunnel:      "manifests/charts/ztunnel",
	settings.Ambient:      "manifests/sample-charts/ambient",
	settings.Operator:     "manifests/charts/istio-operator",
}

// recordSettings takes defaults from the minor's first release, and names from its last one too, since settings are backported.
func recordSettings(t *table.Table, s *sources) error {
	first, firstErr := s.istio()
	last, lastErr := s.patched()
	api, apiErr := s.api()
	if err := errors.Join(firstErr, lastErr, apiErr); err != nil {
		return err
	}
	for chart, dir := range chartDirs {
		if err := recordChart(t, chart, dir, first, last); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		if err := recordSchema(t, chart, dir, first, last); err != nil {
			return err
		}
	}
	return errors.Join(
		recordProfiles(t, last),
		recordFlags(t, first, last),
		recordNames(t, settings.AnnotationsSubject, api, "annotation/annotations.yaml"),
		recordNames(t, settings.LabelsSubject, api, "label/labels.yaml"),
	)
}

func readYAML(tree fs.FS, file string) (*node.Node, error) {
	text, err := fs.ReadFile(tree, file)
	if err != nil {
		return nil, err
	}
	root, err := manifest.ParseText(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return root, nil
}

// leaves visits each value that is no map, or an empty one.
func leaves(value *node.Node, above string, visit func(path string, leaf *node.Node)) {
	for key, field := range node.Fields(value) {
		if node.IsMap(field) && len(field.Content) > 0 {
			leaves(field, above+key+settings.Separator, visit)
		} else {
			visit(above+key, field)
		}
	}
}

func recordValues(t *table.Table, subject string, values *node.Node) {
	leaves(values, "", func(path string, leaf *node.Node) { t.Add(subject, path, node.JSON(leaf)) })
}

func recordChart(t *table.Table, chart settings.Chart, dir string, releases ...fs.FS) error {
	hasDefaults := false
	for _, tree := range releases {
		defaults, err := readYAML(tree, dir+"/values.yaml")
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		t.Add(settings.ChartsSubject, string(chart), settings.Exists)
		keys, err := readTemplates(tree, dir)
		if err != nil {
			return err
		}
		// Where a chart has profiles, its defaults stand under one key, so that a profile can come between them and the user's values.
		for _, wrapper := range []string{"defaults", "_internal_defaults_do_not_set"} {
			if inner := node.Get(defaults, wrapper); inner != nil {
				defaults, keys[wrapper] = inner, settings.Lifted
			}
		}
		if !hasDefaults {
			recordValues(t, settings.DefaultsSubject+string(chart), defaults)
		}
		hasDefaults = true
		leaves(defaults, "", func(path string, _ *node.Node) { keys.mention(path) })
		if schema, err := readYAML(tree, dir+"/values.schema.json"); err == nil {
			for _, top := range []*node.Node{schema, node.Get(schema, "$defs", "values")} {
				for name := range node.Fields(top, "properties") {
					keys.mention(name)
				}
			}
		}
		keys.record(t, settings.KeysSubject+string(chart))
	}
	return nil
}

func recordProfiles(t *table.Table, tree fs.FS) error {
	files, _ := fs.Glob(tree, "manifests/*profiles/*.yaml") // The error is for a bad pattern.
	for _, file := range files {
		values, err := readYAML(tree, file)
		if err != nil {
			return err
		}
		name := strings.TrimSuffix(path.Base(file), ".yaml")
		if path.Dir(file) == "manifests/helm-profiles" {
			t.Add(settings.ProfilesSubject, name, settings.Exists)
			recordValues(t, settings.ProfileSubject+name, values)
			continue
		}
		spec := node.Get(values, "spec")
		node.Delete(spec, "hub")
		node.Delete(spec, "tag")
		t.Add(settings.OperatorProfilesSubject, name, settings.Exists)
		recordValues(t, settings.OperatorProfileSubject+name, spec)
	}
	return nil
}

// recordNames reads one of istio/api's lists, whose top key is the subject.
func recordNames(t *table.Table, subject string, api fs.FS, file string) error {
	list, err := readYAML(api, file)
	for _, entry := range node.Items(list, subject) {
		t.Add(subject, node.Text(entry, "name"), settings.Exists)
		if node.IsTrue(entry, "deprecated") {
			t.Add(subject, node.Text(entry, "name"), settings.Deprecated)
		}
	}
	return err
}
