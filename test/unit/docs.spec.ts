import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { REPOSITORY_ROOT } from '#test/repository.js';

const PAGES = globSync(['*.md', 'docs/*.md'], { cwd: REPOSITORY_ROOT });

const readTextWithoutCodeBlocks = (page) =>
  readFileSync(join(REPOSITORY_ROOT, page), 'utf8').replace(/^ *```[^]*?^ *```/gm, '');
const listMatches = (page, pattern) =>
  Array.from(readTextWithoutCodeBlocks(page).matchAll(pattern), ([, match]) => match);
const listLinks = (page) => listMatches(page, /\]\((?!https?:)([^)]+)\)/g);

/** The anchors that GitHub derives from the headings. */
const listAnchors = (page) =>
  listMatches(page, /^#+ (.+)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function isBrokenLink(page, link) {
  const [path, anchor] = link.split('#');
  const filePath = path ? join(dirname(page), path) : page;
  return (
    !existsSync(join(REPOSITORY_ROOT, filePath)) || (anchor !== undefined && !listAnchors(filePath).includes(anchor))
  );
}

test('every link names an existing file and heading', () => {
  const brokenLinks = PAGES.flatMap((page) =>
    listLinks(page).flatMap((link) => (isBrokenLink(page, link) ? `${page}: ${link}` : [])),
  );
  expect(brokenLinks).toEqual([]);
});

test('every repository path in code font exists', () => {
  const paths = PAGES.filter((page) => page !== 'CHANGELOG.md').flatMap((page) =>
    listMatches(page, /`((?:apps|bench|charts|examples|libs|scripts|test)\/[a-z0-9./-]+)`/g),
  );
  expect(paths.length).toBeGreaterThan(0);
  expect(paths.filter((path) => !existsSync(join(REPOSITORY_ROOT, path)))).toEqual([]);
});

test('the README links to every page', () => {
  const linkedPages = new Set(['README.md', ...listLinks('README.md')]);
  expect(new Set(PAGES).difference(linkedPages)).toEqual(new Set());
});

test('the changelog, which Git merges by union, has no duplicate entry', () => {
  const entries = listMatches('CHANGELOG.md', /^- (.+)/gm);
  expect(entries.filter((entry, index) => entries.indexOf(entry) < index)).toEqual([]);
});
