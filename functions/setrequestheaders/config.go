// Package setrequestheaders sets, adds and removes request headers: in the routes of the input, or on gateways before any auth filter.
package setrequestheaders

import (
	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/setheaders"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
)

// Definition describes SetRequestHeaders to the drivers. It shares its rules with SetResponseHeaders, whose Check reads both directions.
var Definition = &fn.Definition{
	Kind:    "SetRequestHeaders",
	Topic:   fn.Headers,
	Summary: "Set, add and remove request headers, and strip forged ones before any auth filter.",
	New:     func() fn.Function { return &Config{} },
	Rules:   &fn.Rules{},

	Withdraw: edge.Withdraw,
}

// Config is the spec of a SetRequestHeaders.
type Config setheaders.Config

func (c *Config) shared() *setheaders.Config { return (*setheaders.Config)(c) }

// Validate implements fn.Function.
func (c *Config) Validate() error { return setheaders.Validate(c.shared(), header.Request) }

// Run implements fn.Function.
func (c *Config) Run(pass *fn.Pass) { setheaders.Run(pass, c.shared(), header.Request) }

// Given implements fn.MeshDescriber.
func (c *Config) Given() mesh.Given { return mesh.Given{Version: c.Version} }
