package deploy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

var clusterDirectory = lazy.NewRegexp(`(?:^|/)clusters/((?:[^/]+/)+)`)

// belowClusters returns the directories between "clusters" and a seed, which may be none.
func (d *declarer) belowClusters(seed *unit.Unit) []string {
	below := strings.TrimPrefix(seedPath(seed), d.Repository.Roots[0])
	if seed.NeedsRender() {
		below += "/"
	}
	if parts := clusterDirectory().FindStringSubmatch(filepath.ToSlash(below)); parts != nil {
		return strings.Split(strings.TrimSuffix(parts[1], "/"), "/")
	}
	return nil
}

// fluxClusters returns the NAME of each seed in clusters/NAME. A cluster has each Kustomization once,
// so a directory whose subdirectories define the same one is a group of clusters, and NAME is GROUP/SUBDIRECTORY.
func (d *declarer) fluxClusters(seeds []*unit.Unit) map[*unit.Unit]string {
	type defined struct {
		parent string
		unit.Key
	}
	childOf, isGroup := map[defined]string{}, map[string]bool{}
	for _, seed := range seeds {
		dirs := d.belowClusters(seed)
		if len(dirs) < 2 {
			continue
		}
		for _, r := range d.deployersIn(seed) {
			for depth := 1; depth < len(dirs) && isFluxKustomization(r); depth++ {
				key := defined{strings.Join(dirs[:depth], "/"), unit.KeyOf(r)}
				if other := childOf[key]; other != "" && other != dirs[depth] {
					isGroup[key.parent] = true
				}
				childOf[key] = dirs[depth]
			}
		}
	}
	names := map[*unit.Unit]string{}
	for _, seed := range seeds {
		for _, dir := range d.belowClusters(seed) {
			names[seed] = path.Join(names[seed], dir)
			if !isGroup[names[seed]] {
				break
			}
		}
	}
	return names
}

// placeEntryPoints gives a cluster what is in its own directory, which "flux bootstrap" has it deploy.
func (d *declarer) placeEntryPoints() {
	isFlux := func(r *manifest.Resource) bool { return isFluxKustomization(r) || release.IsHelmRelease(r) }
	hasFlux := map[string]bool{}
	for seed, cluster := range d.clusters {
		hasFlux[cluster] = hasFlux[cluster] || slices.ContainsFunc(d.deployersIn(seed), isFlux)
	}
	plain := map[string]*unit.Unit{}
	for _, seed := range d.seeds {
		switch cluster := d.clusters[seed]; {
		case !hasFlux[cluster] || d.isDeployed(seed):
		case seed.NeedsRender():
			if slices.ContainsFunc(d.deployersIn(seed), isFlux) {
				seed.Cluster, seed.Deployed = cluster, true
			}
		case !seed.Files[0].Source.Unlisted:
			f := d.Plain[d.plainIndex[seed]]
			if plain[cluster] == nil {
				above, _, _ := strings.Cut(filepath.ToSlash(f.Real), "clusters/"+cluster+"/")
				dir := filepath.Join(above, "clusters", cluster)
				plain[cluster] = &unit.Unit{Name: d.Repository.Name(dir), Cluster: cluster, Namespace: d.Namespace, Deployed: true}
				plain[cluster].Takes = func(path string) bool { return render.Within(dir, path) }
				d.declared = append(d.declared, plain[cluster])
			}
			plain[cluster].Add(f)
			d.claimed[f.Real] = true
		}
	}
}
