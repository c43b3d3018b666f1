package build

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// This file shows kustomize the repository. Each kustomization passes through here before kustomize acts on it.

// CleanedAbs implements filesys.FileSystem.
func (j *job) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if j.spec.Listed != nil && path == j.spec.Dir {
		return filesys.ConfirmedDir(path), "", nil
	}
	if _, virtual := j.virtual[path]; !virtual && !j.isGenerated(path) {
		resolved, err := j.Resolve(path)
		if err != nil {
			return "", "", j.pathError(path, err)
		}
		if j.Repository.IsDir(resolved) {
			return filesys.ConfirmedDir(resolved), "", nil
		}
		if render.HasKustomizationName(path) {
			j.linkedFrom[resolved] = filepath.Dir(path)
		}
		path = resolved
	}
	return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
}

// ReadFile implements filesys.FileSystem.
func (j *job) ReadFile(path string) ([]byte, error) {
	// kustomize takes no context, and goes on after many a failed read.
	if j.refusal = cmp.Or(j.refusal, j.ctx.Err()); j.refusal != nil {
		return nil, j.refusal
	}
	data, err := j.read(path)
	if err != nil {
		return nil, err
	}
	if j.refusal = j.spend(path, data); j.refusal != nil {
		return nil, j.refusal
	}
	return data, nil
}

func (j *job) read(path string) ([]byte, error) {
	if data, virtual := j.virtual[path]; virtual {
		return data, nil
	}
	data, err := j.Repository.ReadFile(path)
	if j.isGenerated(path) {
		data, err = j.generated(), nil
	}
	if err != nil {
		return nil, j.pathError(path, err)
	}
	// With RootOnly, kustomize asks for the file that a symlink leads to, whatever its name.
	dir, isKustomization := j.linkedFrom[path]
	if !isKustomization {
		dir, isKustomization = filepath.Dir(path), render.HasKustomizationName(path)
	}
	if !isKustomization && j.listed[path] {
		delete(j.listed, path)
		return j.withheld.withhold(data), nil
	}
	// kustomize reads a kustomization in the same way, and so refuses one that does not parse here.
	var k types.Kustomization
	if !isKustomization || k.Unmarshal(data) != nil {
		j.withheld.note(data)
		return data, nil //nolint:nilerr // kustomize reports it.
	}
	k.FixKustomization()
	if err = j.include(path); err == nil && len(k.EnforceFields()) == 0 {
		data, err = j.prepare(dir, path, &k, data)
	}
	j.refusal = cmp.Or(j.refusal, err)
	j.withheld.note(data)
	for _, entry := range k.Resources {
		if j.KeepSchemaText && !j.RootOnly {
			j.listed[filepath.Join(dir, entry)] = true
		}
	}
	return data, err
}

func (j *job) pathError(path string, err error) error {
	err = fmt.Errorf("%s: %w", j.Name(path), err)
	switch {
	case j.refusal != nil:
	case errors.Is(err, render.ErrOutside) && len(j.Roots) > 0:
		j.refusal = fmt.Errorf("%s %w", j.Name(path), render.ErrOutside)
	case errors.Is(err, render.ErrTooLarge):
		j.refusal = limitError{err}
	}
	return err
}

// remote matches all that kustomize would hand to git, and the URLs of files.
var remote = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)

// IsRemote reports whether an entry of a kustomization is an address, and no path.
func IsRemote(entry string) bool { return remote.MatchString(entry) }

// vet refuses a kustomization that would make kustomize run git.
func (j *job) vet(file string, k *types.Kustomization) error {
	for _, entry := range slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators) {
		if remote.MatchString(entry) {
			return fmt.Errorf("%s lists %s, which %w", j.Name(file), secret.HideInput(entry), ErrRemote)
		}
	}
	if len(k.OpenAPI) > 0 && !j.alone {
		return errOwnSchema
	}
	return nil
}

// prepare returns the kustomization of dir as kustomize is to see it. saved is its text.
func (j *job) prepare(dir, file string, k *types.Kustomization, saved []byte) ([]byte, error) {
	isRoot, before := dir == j.spec.Dir, node.JSON(node.From(k))
	if isRoot {
		Override(k, j.spec.Overrides)
	}
	if j.Apply != nil {
		transformers := j.takeOwnConfigs(dir, &k.Transformers)
		if len(transformers) > 0 && !isRoot {
			return j.prebuild(dir, k)
		}
		j.transformers = append(j.transformers, transformers...)
		if err := j.generate(dir, k); err != nil {
			return nil, err
		}
	}
	if j.Omit != nil {
		j.leaveOut(dir, k)
	}
	j.letGo(dir, k)
	if err := j.vet(file, k); err != nil {
		return nil, err
	}
	if err := j.inflate(filepath.Join(dir, filepath.Base(file)), k); err != nil {
		return nil, err
	}
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		j.namespaces[filepath.Join(dir, entry)] = cmp.Or(k.Namespace, j.namespaces[dir])
	}
	if !isRoot && node.JSON(node.From(k)) == before {
		return saved, nil
	}
	if len(k.Resources) == 0 {
		// kustomize refuses a kustomization without any field, and Marshal leaves out an empty list.
		k.Resources = []string{j.addVirtual(dir, nil)}
	}
	return yaml.Marshal(k)
}

func (j *job) isGenerated(path string) bool {
	return j.spec.Listed != nil && path == filepath.Join(j.spec.Dir, render.KustomizationNames[0])
}

// generated returns the kustomization that Flux would write into the root.
func (j *job) generated() []byte {
	resources := slices.Clone(j.spec.Listed)
	for _, dir := range lists.AppendNew([]string{"."}, lists.Map(resources, filepath.Dir)...) {
		for _, name := range slices.Sorted(slices.Values(j.Created(filepath.Join(j.spec.Dir, dir)))) {
			resources = append(resources, filepath.Join(dir, name))
		}
	}
	return []byte(node.JSON(node.Map(node.Entry("resources", node.Strings(resources...)))))
}

// addVirtual returns the name by which the kustomization of dir can list a stream.
func (j *job) addVirtual(dir string, stream []byte) string {
	name := fmt.Sprintf(".meshpatch-rendered-%d.yaml", len(j.virtual))
	j.virtual[filepath.Join(dir, name)] = stream
	return name
}

// Override sets fields as "kustomize edit" does for Argo CD, and as Flux does.
func Override(k *types.Kustomization, with types.Kustomization) {
	k.Namespace = cmp.Or(with.Namespace, k.Namespace)
	k.NamePrefix, k.NameSuffix = cmp.Or(with.NamePrefix, k.NamePrefix), cmp.Or(with.NameSuffix, k.NameSuffix)
	for _, image := range with.Images {
		k.Images = append(slices.DeleteFunc(k.Images, func(old types.Image) bool { return old.Name == image.Name }), image)
	}
	for key, value := range with.CommonAnnotations {
		if k.CommonAnnotations == nil {
			k.CommonAnnotations = map[string]string{}
		}
		k.CommonAnnotations[key] = value
	}
	if len(with.BuildMetadata) > 0 {
		k.BuildMetadata = with.BuildMetadata
	}
	k.Labels, k.Replicas = append(k.Labels, with.Labels...), append(k.Replicas, with.Replicas...)
	k.Patches, k.Components = append(k.Patches, with.Patches...), append(k.Components, with.Components...)
}
