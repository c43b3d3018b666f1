package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// protoFile is one generated Go file of Envoy's API.
type protoFile struct {
	*descriptorpb.FileDescriptorProto
	// hidden holds the messages and fields that its comments mark as not implemented, by goName.
	hidden map[string]bool
}

func goFiles(dir string, mode parser.Mode, wanted func(path string) bool, visit func(*ast.File) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !wanted(path) {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, mode|parser.SkipObjectResolution)
		if err == nil {
			err = visit(file)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

// readAPI decodes the descriptor that each .pb.go file embeds.
func readAPI(dirs []string) ([]protoFile, error) {
	var files []protoFile
	isGenerated := func(path string) bool {
		return strings.HasSuffix(path, ".pb.go") && !strings.HasSuffix(path, "_vtproto.pb.go")
	}
	for _, dir := range dirs {
		before := len(files)
		err := goFiles(dir, parser.ParseComments, isGenerated, func(source *ast.File) error {
			file := protoFile{&descriptorpb.FileDescriptorProto{}, hiddenNames(source)}
			err := proto.Unmarshal(rawDescriptor(source), file.FileDescriptorProto)
			// Istio's own metadata exchange is in envoy.tcp, and is far older than its copy here.
			if name := file.GetPackage(); strings.HasPrefix(name, "envoy.") && !strings.HasPrefix(name, "envoy.tcp.") {
				files = append(files, file)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s holds none of Envoy's API", dir)
		}
	}
	return files, nil
}

// rawDescriptor joins the literals of the rawDesc declaration, which are strings or bytes by release.
func rawDescriptor(source *ast.File) []byte {
	var raw []byte
	for n := range ast.Preorder(source) {
		spec, ok := n.(*ast.ValueSpec)
		if !ok || !strings.HasSuffix(spec.Names[0].Name, "_rawDesc") {
			continue
		}
		for part := range ast.Preorder(spec) {
			if literal, ok := part.(*ast.BasicLit); ok {
				if text, err := strconv.Unquote(literal.Value); err == nil {
					raw = append(raw, text...)
				} else if b, err := strconv.ParseUint(literal.Value, 0, 8); err == nil {
					raw = append(raw, byte(b))
				}
			}
		}
	}
	return raw
}

// goName joins names so that a proto name and the Go name generated from it come out the same.
func goName(parts ...string) string {
	return strings.ToLower(strings.NewReplacer("_", "", ".", "").Replace(strings.Join(parts, "")))
}

func hiddenNames(source *ast.File) map[string]bool {
	hidden := map[string]bool{}
	mark := func(doc *ast.CommentGroup, parts ...string) {
		if strings.Contains(doc.Text(), "[#not-implemented-hide:") {
			hidden[goName(parts...)] = true
		}
	}
	for _, declaration := range source.Decls {
		general, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range general.Specs {
			if message, ok := spec.(*ast.TypeSpec); ok && isStruct(message) {
				mark(general.Doc, message.Name.Name)
				for _, field := range message.Type.(*ast.StructType).Fields.List {
					for _, name := range field.Names {
						mark(field.Doc, ownerOf(message, field), name.Name)
					}
				}
			}
		}
	}
	return hidden
}

func isStruct(spec *ast.TypeSpec) bool {
	_, ok := spec.Type.(*ast.StructType)
	return ok
}

// ownerOf names the message of a field. A member of a oneof sits in a struct of its own.
func ownerOf(message *ast.TypeSpec, field *ast.Field) string {
	if field.Tag != nil && strings.Contains(field.Tag.Value, ",oneof") {
		return strings.TrimSuffix(strings.TrimSuffix(message.Name.Name, "_"), field.Names[0].Name)
	}
	return message.Name.Name
}

// readImports returns the Go packages that istiod's sources import.
func readImports(istio string) (map[string]bool, error) {
	imported := map[string]bool{}
	isBuilt := func(path string) bool {
		inside := filepath.ToSlash(strings.TrimPrefix(path, istio))
		return strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.Contains(inside, "/testdata/")
	}
	for _, dir := range []string{"pilot", "pkg"} {
		err := goFiles(filepath.Join(istio, dir), parser.ImportsOnly, isBuilt, func(source *ast.File) error {
			for _, spec := range source.Imports {
				imported[strings.Trim(spec.Path.Value, `"`)] = true
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return imported, nil
}
