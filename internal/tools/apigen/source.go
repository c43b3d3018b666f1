package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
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

func goFiles(tree fs.FS, dir string, mode parser.Mode, wanted func(path string) bool, visit func(*ast.File) error) error {
	return fs.WalkDir(tree, dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !wanted(path) {
			return err
		}
		text, err := fs.ReadFile(tree, path)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, text, mode|parser.SkipObjectResolution)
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
func readAPI(tree fs.FS, dir string) ([]protoFile, error) {
	var files []protoFile
	isGenerated := func(path string) bool {
		return strings.HasSuffix(path, ".pb.go") && !strings.HasSuffix(path, "_vtproto.pb.go") && !strings.Contains(path, "v4alpha")
	}
	err := goFiles(tree, dir, parser.ParseComments, isGenerated, func(source *ast.File) error {
		raw, err := rawDescriptor(source)
		if err != nil || len(raw) == 0 {
			return err
		}
		file := protoFile{&descriptorpb.FileDescriptorProto{}, hiddenNames(source)}
		files = append(files, file)
		return proto.Unmarshal(raw, file.FileDescriptorProto)
	})
	return files, err
}

// rawDescriptor joins the literals of the descriptor's declaration. By release they are strings, bytes or gzipped bytes.
func rawDescriptor(source *ast.File) ([]byte, error) {
	var raw []byte
	zipped := false
	for n := range ast.Preorder(source) {
		spec, ok := n.(*ast.ValueSpec)
		if !ok || !strings.HasSuffix(spec.Names[0].Name, "_rawDesc") && !strings.HasPrefix(spec.Names[0].Name, "fileDescriptor") {
			continue
		}
		zipped = !strings.HasSuffix(spec.Names[0].Name, "_rawDesc")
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
	if !zipped {
		return raw, nil
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}

// goName joins names so that a proto name and the Go name generated from it come out the same.
// A member is set apart, or the field a_b of M would be taken for its nested message M.AB.
func goName(message, member string) string {
	return strings.ToLower(strings.NewReplacer("_", "", ".", "").Replace(message + " " + member))
}

func hiddenNames(source *ast.File) map[string]bool {
	hidden := map[string]bool{}
	mark := func(doc *ast.CommentGroup, message, member string) {
		if strings.Contains(doc.Text(), "[#not-implemented-hide:") {
			hidden[goName(message, member)] = true
		}
	}
	for _, declaration := range source.Decls {
		general, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range general.Specs {
			if message, ok := spec.(*ast.TypeSpec); ok && isStruct(message) {
				mark(general.Doc, message.Name.Name, "")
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

// readImports returns each tail of the paths that istiod's sources import, such as v3, lua/v3 and http/lua/v3.
func readImports(istio fs.FS) (map[string]bool, error) {
	imported := map[string]bool{}
	isBuilt := func(path string) bool {
		return strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "/testdata/")
	}
	for _, dir := range []string{"pilot", "pkg"} {
		err := goFiles(istio, dir, parser.ImportsOnly, isBuilt, func(source *ast.File) error {
			for _, spec := range source.Imports {
				for tail, more := strings.Trim(spec.Path.Value, `"`), true; more; _, tail, more = strings.Cut(tail, "/") {
					imported[tail] = true
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return imported, nil
}
