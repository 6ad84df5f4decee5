import { FolderOpen } from 'lucide-react';
import { useRef, type ReactNode } from 'react';

export function OpenFileButton({ onOpen }: { onOpen: (file: File) => void }): ReactNode {
  const inputRef = useRef<HTMLInputElement>(null);
  return (
    <>
      <button onClick={() => inputRef.current?.click()}>
        <FolderOpen /> Open a file
      </button>
      <input
        ref={inputRef}
        type="file"
        accept=".yaml,.yml,.json"
        hidden
        onChange={({ target }) => {
          if (target.files?.[0]) onOpen(target.files[0]);
          // Reset the input, so that selecting the same file again fires a change event.
          target.value = '';
        }}
      />
    </>
  );
}
