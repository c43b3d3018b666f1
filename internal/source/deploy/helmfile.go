package deploy

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// fromHelmfile declares the releases of a helmfile. Its environment or its kubeContext names their cluster, if anything does.
func (d *declarer) fromHelmfile(file string) {
	from := origin{root: file}
	all, read, err := d.reader(from).Helmfile(file)
	for i, installed := range all {
		each := deployment{origin: from, by: installed.Name, index: i, namespace: installed.Namespace, inputs: read}
		if installed.Environment != release.DefaultEnvironment {
			each.cluster = installed.Environment
		}
		each.cluster = cmp.Or(installed.KubeContext, each.cluster)
		switch k, _ := d.Layout.At(cmp.Or(installed.Directory, file)); {
		case installed.Directory == "":
			d.addRelease(each, installed.Release)
		case k != nil:
			d.add(each, installed.Directory, d.New(installed.Directory))
		default:
			u := &unit.Unit{Name: d.Repository.Name(installed.Directory)}
			each.takes = func(path string) bool { return render.Within(installed.Directory, path) }
			for _, f := range d.manifestsBelow(each, installed.Directory, each.takes) {
				u.Add(f)
				d.claimed[f.Real] = true
			}
			d.add(each, installed.Directory, u)
		}
	}
	if err != nil {
		missing := build.Missing{Kind: build.MissingSetting, Text: "the rest of the helmfile (" + secret.HideInput(err.Error()) + ")"}
		d.addAbsent(deployment{origin: from, by: d.Repository.Name(file), index: -1, inputs: read}, missing).Unfollowed = true
	}
}
