package functions

import (
	"sigs.k8s.io/kustomize/kyaml/fn/framework"

	"meshpatch.dev/meshpatch/internal/host/krm"
)

// Processor returns every function as one processor, which runs the ResourceList's functionConfig.
// It appends its findings to the results. If it returns an error, the items are as they were.
func Processor() framework.ResourceListProcessor { return krm.Processor{Catalog: All()} }
