package report

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules,omitempty"`
		} `json:"driver"`
	} `json:"tool"`
	Results []sarifResult `json:"results"`
}

type sarifRule struct {
	ID               string    `json:"id"`
	ShortDescription sarifText `json:"shortDescription"`
	FullDescription  sarifText `json:"fullDescription"`
	Help             sarifText `json:"help,omitzero"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifResult struct {
	RuleID    string          `json:"ruleId"`
	RuleIndex int             `json:"ruleIndex"`
	Level     string          `json:"level"`
	Message   sarifText       `json:"message"`
	Locations []sarifLocation `json:"locations,omitempty"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region,omitzero"`
	} `json:"physicalLocation"`
}

var sarifLevels = map[fn.Severity]string{fn.Error: "error", fn.Warning: "warning", fn.Info: "note"}

// SARIF writes the findings as SARIF 2.1.0, for code scanning.
// It gives each result a location, since GitHub rejects the whole file otherwise. One that has none gets the first of the input files.
func SARIF(findings fn.Findings, inputs []string, version string) string {
	fallback := manifest.Origin{Path: standIn(inputs)}
	run := sarifRun{Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Version = "meshpatch", version
	for _, finding := range WithoutSecrets(findings) {
		rule := finding.Rule
		index := slices.IndexFunc(driver.Rules, func(known sarifRule) bool { return known.ID == rule.Code })
		if index < 0 {
			index = len(driver.Rules)
			driver.Rules = append(driver.Rules, sarifRule{
				rule.Code, sarifText{rule.Summary}, sarifText{strings.TrimSpace(rule.Summary + " " + rule.Effect)}, sarifText{rule.Advice},
			})
		}
		origin := hostOrigin(finding)
		text := Text{}.annotation(finding, origin.Path != "")
		run.Results = append(run.Results, sarifResult{rule.Code, index, sarifLevels[finding.Severity], sarifText{text}, locations(cmp.Or(origin, fallback))})
	}
	return JSON(sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func locations(origin manifest.Origin) []sarifLocation {
	uri := url.URL{Path: filepath.ToSlash(origin.Path)}
	if filepath.IsAbs(origin.Path) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	var location sarifLocation
	location.Physical.Artifact.URI, location.Physical.Region.StartLine = uri.String(), max(origin.Line, 1)
	return []sarifLocation{location}
}
