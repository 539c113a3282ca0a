import { createContext } from 'preact';
import { useContext } from 'preact/hooks';

/** Whether the server takes this user's changes of the channel in view. If not, nothing offers one. */
export const MayChange = createContext(false);

export const useMayChange = (): boolean => useContext(MayChange);
