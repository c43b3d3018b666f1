// Command argo holds the two halves of Argo CD that a plugin meets, built from Argo CD's own module.
//
//	argo                          is the sidecar's plugin server
//	argo REPOSITORY < APPLICATION is the repo-server: it prints the Application's manifests
//
// It is a module of its own because Argo CD and Istio need different Kubernetes libraries.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/argoproj/argo-cd/v3/cmpserver"
	"github.com/argoproj/argo-cd/v3/cmpserver/plugin"
	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/reposerver/repository"
	"github.com/argoproj/argo-cd/v3/util/git"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
)

func main() {
	var err error
	if len(os.Args) == 1 {
		err = serve()
	} else {
		err = generate(os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve() error {
	config, err := plugin.ReadPluginConfig(common.DefaultPluginConfigFilePath)
	if err != nil {
		return err
	}
	server, err := cmpserver.NewServer(plugin.CMPServerInitConstants{PluginConfig: *config})
	if err != nil {
		return err
	}
	server.Run()
	return nil
}

func generate(root string) error {
	text, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	var app v1alpha1.Application
	if err := yaml.UnmarshalStrict(text, &app); err != nil {
		return err
	}
	source := app.Spec.Source
	request := &apiclient.ManifestRequest{
		Repo: &v1alpha1.Repository{Repo: source.RepoURL}, ApplicationSource: source,
		AppName: app.InstanceName("argocd"), Namespace: app.Spec.Destination.Namespace, ProjectName: app.Spec.Project,
		KubeVersion: "1.31.2", ApiVersions: []string{"v1", "apps/v1", "cloud.google.com/v1"},
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	response, err := repository.GenerateManifests(ctx, filepath.Join(root, source.Path), root, "HEAD", request,
		false, git.NoopCredsStore{}, resource.MustParse("0"), nil)
	if err != nil {
		return err
	}
	for _, manifest := range response.Manifests {
		fmt.Printf("---\n%s\n", manifest)
	}
	return nil
}
