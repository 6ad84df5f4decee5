import { useMutation } from '@tanstack/react-query';
import { Check, Copy } from 'lucide-react';
import type { ReactNode } from 'react';

export function CopyableCommand({ children }: { children: string }): ReactNode {
  const copyMutation = useMutation({ mutationFn: () => navigator.clipboard.writeText(children) });
  return (
    <div className="command">
      <code>{children}</code>
      {isSecureContext && (
        <button className="ghost" aria-label="Copy the command" onClick={() => copyMutation.mutate()}>
          {copyMutation.isSuccess ? <Check /> : <Copy />}
        </button>
      )}
    </div>
  );
}
