// Command bench times meshpatch beside yq, kustomize and cat, and prints Markdown tables.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
	"sigs.k8s.io/kustomize/kyaml/kio"
)

func main() {
	meshpatch := flag.String("meshpatch", "bin/meshpatch", "the binary to time")
	corpus := flag.String("corpus", "../shared/corpus", "the corpus, for its Kubeflow stream")
	only := flag.String("only", "", "time only the runs whose work and tool match this `regexp`; \"Growth\" gives the growth table")
	keep := flag.String("keep", "", "leave the inputs in this `directory`, for a profiler")
	noOp := flag.Bool("no-op", false, "be a kyaml/fn/framework function that changes nothing")
	flag.Parse()
	var err error
	if *noOp {
		err = framework.Execute(
			framework.ResourceListProcessorFunc(func(*framework.ResourceList) error { return nil }),
			&kio.ByteReadWriter{Reader: os.Stdin, Writer: os.Stdout, KeepReaderAnnotations: true})
	} else {
		err = bench(*meshpatch, *corpus, *only, *keep)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func bench(meshpatch, corpus, only, dir string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if meshpatch, err = filepath.Abs(meshpatch); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if dir == "" {
		if dir, err = os.MkdirTemp("", "meshpatch-bench"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	selected := slices.DeleteFunc(runs(meshpatch, self), func(r run) bool { return !wanted.MatchString(r.name()) })
	if len(selected) > 0 {
		if err := benchRuns(selected, dir, corpus); err != nil {
			return err
		}
	}
	if err := benchTrees(meshpatch, corpus, dir, wanted); err != nil {
		return err
	}
	if err := benchCheck(meshpatch, dir, corpus, wanted); err != nil {
		return err
	}
	if err := benchLab(meshpatch, dir, corpus, wanted); err != nil {
		return err
	}
	if err := benchDiff(meshpatch, dir, wanted); err != nil {
		return err
	}
	return benchGrowth(meshpatch, dir, wanted)
}

func benchRuns(selected []run, dir, corpus string) error {
	if err := writeInputs(dir, corpus); err != nil {
		return err
	}
	measured, err := measure(dir, selected...)
	if err != nil {
		return err
	}
	results := map[string]result{}
	fmt.Println("| Work | Tool | Time | CPU | Peak memory |\n|---|---|--:|--:|--:|")
	for i, r := range selected {
		results[r.name()] = measured[i]
		fmt.Printf("| %s | %s | %s |\n", r.work, r.tool, measured[i])
	}
	printGoals(results)
	return nil
}
