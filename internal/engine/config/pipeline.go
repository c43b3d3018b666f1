package config

import (
	"fmt"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

type pipeline struct {
	Steps []struct {
		Kind string     `json:"kind"`
		Name string     `json:"name"`
		Spec *node.Node `json:"spec"`
	} `json:"steps"`
}

func (p *pipeline) Validate() error {
	if len(p.Steps) == 0 {
		return fn.Invalid("steps", "a Pipeline needs at least one step")
	}
	return nil
}

func (l *loader) pipeline(name string, spec *node.Node) error {
	var p pipeline
	if err := l.decodeSpec(spec, &p, "spec"); err != nil {
		return err
	}
	unnamed := map[string]int{}
	for i, written := range p.Steps {
		path := fmt.Sprintf("spec.steps[%d]", i)
		if isCheck(written.Kind) {
			if err := l.check(written.Spec, path+".spec"); err != nil {
				return err
			}
			continue
		}
		step, err := l.resolve(written.Kind, path+".kind")
		if err != nil {
			return err
		}
		step.Pipeline, step.Name = name, written.Name
		if step.Name == "" {
			unnamed[step.Definition.Kind]++
			step.Name = stepName(name, unnamed[step.Definition.Kind])
		}
		if err := l.add(step, written.Spec, path+".spec", path+".name"); err != nil {
			return err
		}
	}
	return nil
}

// stepName names the nth step of one kind that has no name of its own.
func stepName(pipeline string, nth int) string {
	switch {
	case nth == 1:
		return pipeline
	case pipeline == "":
		return fmt.Sprintf("step-%d", nth)
	}
	return fmt.Sprintf("%s-%d", pipeline, nth)
}
