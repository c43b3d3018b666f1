// Package setresponseheaders sets, adds and removes response headers: in the routes of the input, or on gateways.
package setresponseheaders

import (
	"meshpatch.dev/meshpatch/internal/edit/edge"
	"meshpatch.dev/meshpatch/internal/edit/header"
	"meshpatch.dev/meshpatch/internal/edit/setheaders"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
)

const kind = "SetResponseHeaders"

var rules fn.Rules

// Definition describes SetResponseHeaders to the drivers.
var Definition = &fn.Definition{
	Kind:    kind,
	Topic:   fn.Headers,
	Summary: "Set, add and remove response headers where no controller can undo it.",
	New:     func() fn.Function { return &Config{} },
	Rules:   &rules,
	Check:   check,

	Withdraw: edge.Withdraw,
	NextStep: fn.CheckWithLive,
}

// Config is the spec of a SetResponseHeaders.
type Config setheaders.Config

func (c *Config) shared() *setheaders.Config { return (*setheaders.Config)(c) }

// Validate implements fn.Function.
func (c *Config) Validate() error { return setheaders.Validate(c.shared(), header.Response) }

// Run implements fn.Function.
func (c *Config) Run(pass *fn.Pass) { setheaders.Run(pass, c.shared(), header.Response) }

// Given implements fn.MeshDescriber.
func (c *Config) Given() mesh.Given { return mesh.Given{Version: c.Version} }

// Guess implements fn.Guesser.
func (c *Config) Guess() string { return c.Gateway.Guess() }
